package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"tacho/report"
	"tacho/store/record"
)

// check finds what no single value shows.
func (c *Config) check() error {
	switch {
	case c.DB == "":
		return errors.New("db is empty; name a file, like tacho.db")
	case c.MaxBuffered < c.MaxBody:
		return errors.New("max_buffered is below max_body, so the largest body could never pass; " +
			"raise it, or lower max_body")
	case c.MaxQueued == 0:
		return errors.New("max_queued is 0, so nothing could be recorded; leave it out, or give 1 or more")
	}
	if len(c.Upstreams) == 1 {
		c.Upstreams[0].Name = cmp.Or(c.Upstreams[0].Name, record.DefaultUpstream)
	}
	for i, u := range c.Upstreams {
		var problem string
		switch {
		case u.Name == "":
			problem = `name is missing; with several upstreams each needs one, like name = "gpu0"`
		case u.Name != record.Name(u.Name):
			problem = fmt.Sprintf("name is over %d bytes; shorten it", record.MaxNameBytes)
		case slices.ContainsFunc(c.Upstreams[:i], func(o Upstream) bool { return o.Name == u.Name }):
			problem = fmt.Sprintf("name %q is taken; give each upstream its own", u.Name)
		case slices.ContainsFunc(u.Models, func(m Model) bool { return m.Name == "" }):
			problem = "a [[upstream.model]] has no name; give the model's name as the report shows it"
		default:
			continue
		}
		return c.tableError("upstream", i, problem)
	}
	if err := c.checkClients(); err != nil {
		return err
	}
	if err := c.checkPrices(); err != nil {
		return err
	}
	return c.checkIgnores()
}

func (c *Config) tableError(table string, index int, problem string) error {
	return fmt.Errorf("%s: [[%s]] number %d: %s", c.file, table, index+1, problem)
}

// Targets returns the upstreams to talk to, complete: the file's, or the one
// that --upstream chooses.
func (c *Config) Targets() ([]Upstream, error) {
	targets, err := c.choose()
	if err != nil {
		return nil, err
	}
	for i := range targets {
		u := &targets[i]
		if len(targets) == 1 && (c.listenGiven || u.Listen == "") {
			u.Listen = c.Listen
		}
		shared := c.env["TACHO_UPSTREAM_KEY"]
		u.Key = strings.TrimSpace(cmp.Or(shared, c.env[u.KeyEnv], u.Key))
		u.AskUsage = cmp.Or(u.AskUsage, c.AskUsage)
		var problem string
		switch {
		case len(targets) > 1 && shared != "":
			return nil, errors.New("TACHO_UPSTREAM_KEY would go to every upstream; " +
				"with several, name a variable with key_env in each [[upstream]]")
		case u.KeyEnv != "" && u.Key == "":
			problem = "the variable that key_env names is not set; export it, or remove key_env"
		case u.URL.URL == nil:
			problem = `url is missing; add one, like url = "http://127.0.0.1:8000"`
		case len(targets) > 1 && c.listenGiven:
			return nil, errors.New("--listen and TACHO_LISTEN are for one upstream; " +
				"with several, set listen in each [[upstream]]")
		case u.Listen == "" || u.Listen == Off:
			problem = `listen is missing; each upstream needs a port of its own, like listen = "127.0.0.1:8486"`
		case u.URL.RawQuery != "":
			problem = "the URL has a query string, which would not be sent; remove it"
		default:
			u.URL = root(u.URL)
			continue
		}
		if c.chosen != "" {
			return nil, fmt.Errorf("%s: %s", c.chosenBy, problem)
		}
		return nil, c.tableError("upstream", i, problem)
	}
	return targets, nil
}

// Target returns the one upstream that a command works on.
func (c *Config) Target() (Upstream, error) {
	targets, err := c.Targets()
	if err != nil {
		return Upstream{}, err
	}
	if len(targets) > 1 {
		return Upstream{}, fmt.Errorf("the settings have several upstreams; choose one, like --upstream %s",
			targets[0].Name)
	}
	return targets[0], nil
}

// choose applies --upstream, which is a URL or the name of an upstream in the
// file. A URL keeps the other settings of the upstream that it matches, or of
// the only one.
func (c *Config) choose() ([]Upstream, error) {
	if c.chosen == "" {
		if len(c.Upstreams) == 0 {
			return nil, errors.New("no upstream is set; " +
				"give your server's address, like --upstream http://127.0.0.1:8000")
		}
		return slices.Clone(c.Upstreams), nil
	}
	if i := slices.IndexFunc(c.Upstreams, func(u Upstream) bool { return u.Name == c.chosen }); i >= 0 {
		return []Upstream{c.Upstreams[i]}, nil
	}
	var given URL
	if err := given.UnmarshalText([]byte(c.chosen)); err != nil {
		return nil, fmt.Errorf("%s %w", c.chosenBy, err)
	}
	chosen := Upstream{Name: record.DefaultUpstream}
	for _, u := range c.Upstreams {
		if len(c.Upstreams) == 1 || u.URL.URL != nil && root(u.URL).String() == root(given).String() {
			chosen = u
		}
	}
	chosen.URL = given
	return []Upstream{chosen}, nil
}

// root drops the /v1 that base URLs end in, since clients send it themselves.
func root(u URL) URL {
	path := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
	return URL{URL: &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: path}}
}

// ReportOptions returns what the settings say about reading records.
func (c *Config) ReportOptions() report.Options {
	opts := report.Options{
		Rules:            c.rules(),
		Ignore:           c.ignores(),
		Capability:       c.Capability,
		ElectricityPrice: c.ElectricityPrice,
		Currency:         c.Currency,
		Prices:           c.prices(),
		MonthlyCost:      c.MonthlyCost,
		Upstreams:        map[string]report.UpstreamOptions{},
	}
	for _, u := range c.Upstreams {
		capability := map[string]float64{"": u.Capability}
		for _, m := range u.Models {
			capability[record.ModelName(m.Name)] = m.Capability
		}
		opts.Upstreams[u.Name] = report.UpstreamOptions{
			Capability:  capability,
			Traits:      u.Traits(),
			LaunchPrice: u.LaunchPrice,
			MonthlyCost: u.MonthlyCost,
		}
	}
	return opts
}
