package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"tacho/store/record"
)

// An Upstream is one inference server.
type Upstream struct {
	Name   string  `key:"name"`
	URL    URL     `key:"url"`
	Listen Address `key:"listen"`

	// Key is set by Targets from whichever setting gives it.
	Key      string `key:"key"`
	KeyEnv   string `key:"key_env"`
	AskUsage string `key:"ask_usage" oneof:"auto, always, never"`

	Capability float64 `key:"capability"`
	Runtime    string  `key:"runtime" oneof:"vllm, sglang, llama.cpp, ollama"`
	Version    string  `key:"version"`
	Serving
	Hardware
	Models []Model `key:"model"`
}

// A Model is what is configured about one served model.
type Model struct {
	Name       string  `key:"name"`
	Capability float64 `key:"capability"`
	Serving
}

// checkUpstreams also names a sole one that has no name.
func (c *Config) checkUpstreams() error {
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
	return nil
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
