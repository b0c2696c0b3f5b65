package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tacho/internal/spelling"
)

// Load reads the settings. flags holds the flags that were given, by name;
// those that are not settings are ignored. environ is as from [os.Environ].
func Load(flags map[string]string, environ []string) (*Config, error) {
	c := Default()
	c.env = map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			c.env[name] = value
		}
	}
	c.file = cmp.Or(flags["config"], c.env["TACHO_CONFIG"])
	if c.file != "" {
		if err := c.readFile(); err != nil {
			return nil, err
		}
	}
	known := []string{"TACHO_CONFIG", "TACHO_UPSTREAM_KEY"}
	fields := fieldsOf(reflect.ValueOf(c).Elem())
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != "upstream" && isTables(fields[key].value) {
			continue
		}
		variable := "TACHO_" + strings.ToUpper(key)
		flag := strings.ReplaceAll(key, "_", "-")
		known = append(known, variable)
		value, given := flags[flag]
		source := "--" + flag
		if !given {
			value, given = c.env[variable]
			source = variable
		}
		switch {
		case !given:
		case key == "upstream":
			c.chosen = value
			c.chosenBy = source
		default:
			c.listenGiven = c.listenGiven || key == "listen"
			if err := fields[key].parse(value); err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	if err := misspeltVariable(c.env, known); err != nil {
		return c, err
	}
	return c, c.check()
}

// misspeltVariable objects only to near misses, since Kubernetes sets TACHO_PORT
// and more in every pod beside a service named tacho.
func misspeltVariable(env map[string]string, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.HasPrefix(name, "TACHO_") && !slices.Contains(known, name) {
			if meant, distance := spelling.Nearest(name, known); distance <= min(2, (len(name)-len("TACHO_"))/3) {
				return fmt.Errorf("%s is not a setting; did you mean %s?", name, meant)
			}
		}
	}
	return nil
}

func (c *Config) readFile() error {
	raw, err := os.ReadFile(c.file)
	if err != nil {
		return fmt.Errorf("cannot read the settings: %w; config.example.toml is a file to start from", err)
	}
	raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return fmt.Errorf("%s: %w; save it as UTF-8", c.file, err)
	}
	var table map[string]any
	err = toml.Unmarshal(raw, &table)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		// The line itself is not quoted: it may hold a key.
		line, column := syntax.Position()
		return fmt.Errorf("%s, line %d, column %d: %w; %s", c.file, line, column, err, syntaxAdvice(string(raw), line))
	}
	if err == nil {
		err = decoder{folder: filepath.Dir(c.file)}.table(reflect.ValueOf(c).Elem(), table, "")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.file, err)
	}
	return nil
}

// syntaxAdvice names the causes that an editor does not show.
func syntaxAdvice(file string, line int) string {
	lines := strings.Split(file, "\n")
	faulty := strings.TrimSuffix(lines[min(max(line, 1), len(lines))-1], "\r")
	const usual = `write each setting once, as key = "value", and save as UTF-8`
	switch {
	case strings.Contains(faulty, "\r"):
		return "the lines end in CR alone, so save the file with LF or CRLF"
	case strings.Contains(faulty, "\u00a0"):
		return "the line has a no-break space, as text pasted from a page may, so retype its spaces; " + usual
	}
	return usual
}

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
	if err := c.checkUpstreams(); err != nil {
		return err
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
