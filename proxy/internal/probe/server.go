package probe

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// The most models, and names of them, that are kept of one server.
const (
	maxModels = 256
	maxNames  = 4 * maxModels
)

// A Server is what probing found. It is never changed once it is shared.
type Server struct {
	// Runtime is empty if the server was not recognised, and for llama-swap,
	// whose models each have their own.
	Runtime record.Runtime
	Version string
	// Swap is set for llama-swap.
	Swap bool
	// Offered are the models that can be asked for, loaded or not.
	Offered []string
	// Models are those that were loaded, each by its Name.
	Models map[string]Model
	// Err is why the picture is incomplete.
	Err error

	// names leads from each name that the server lists to a model's own.
	names map[string]string
	// single is set for a server that runs one model, and sole is its name if known.
	single bool
	sole   string
	// echoes is set if that model's replies may bear whatever name was asked for.
	echoes bool
	// listsAliases is set for a llama-swap that says what each of its names is.
	listsAliases bool
	// inUse holds the names that clients were asking for when a Prober found this.
	inUse map[string]bool
	// listFailed is set if the list of models ended in an error that may pass.
	listFailed bool
}

// A Model is a loaded model, and the server that runs it.
type Model struct {
	// Name is the one that its requests, traits and calibrations are filed under:
	// the server's first name for it, or its entry in llama-swap.
	Name    string
	Runtime record.Runtime
	Traits  record.Traits
	// SendsUsage is whether its streams end with usage unasked, if the server says.
	SendsUsage record.Opt[bool]

	route  route
	loaded bool
	asleep bool
	// locked is set if its tokenizer needs a key that tacho lacks.
	locked bool
	// weights are those of its traits that hold as long as its file does.
	weights record.Traits
}

// Window is the model's context window.
func (m Model) Window() record.Opt[int64] {
	n, err := strconv.ParseInt(m.Traits[record.TraitContext], 10, 64)
	return record.Opt[int64]{V: n, Known: err == nil}
}

// String names the server for people.
func (s *Server) String() string {
	switch {
	case s.Swap:
		return "llama-swap"
	case s.Runtime == "":
		return "not recognised"
	}
	return strings.TrimSpace(string(s.Runtime) + " " + s.Version)
}

func (s *Server) add(m Model) {
	m.Name = storedName(m.Name)
	m.Runtime = s.Runtime
	m.loaded = true
	s.Models[m.Name] = m
	s.addName(m.Name, m.Name)
}

// addSole adds a server's one model, which all that it lists are names of.
func (s *Server) addSole(m Model, listed []gjson.Result) {
	s.add(m)
	s.single = true
	s.sole = storedName(m.Name)
	for _, other := range listed {
		s.addName(other.Get("id").Str, m.Name)
	}
}

func (s *Server) addAliases(aliases gjson.Result, own string) {
	for _, alias := range list(aliases) {
		s.addName(alias.Str, own)
	}
}

// usedAs is the name under which a model's traffic is found: all of it goes to a
// server's one model.
func (s *Server) usedAs(model string) string {
	if s.single {
		return ""
	}
	return model
}

// positive spells the first count among values, or is empty.
func positive(values ...gjson.Result) string {
	for _, v := range values {
		if v.Type == gjson.Number && v.Num >= 1 && v.Num <= record.MaxCount {
			return spell(v.Int())
		}
	}
	return ""
}

// spell is empty for what cannot be a count.
func spell(n int64) string {
	if n < 1 || n > record.MaxCount {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

var quantisationInName = regexp.MustCompile(
	`(?i)[-_.](I?Q\d(?:_[01KSMLXN]+)*|B?F16|F32|(?:MX|NV)?FP[48]|FP16|AWQ|GPTQ|INT[48]|W\dA\d+)(?:[-_.:]|$)`)

// namedQuantisation reads the quantisation that a model's file or repository is
// named after, for servers that do not say. The path itself is not kept.
func namedQuantisation(path string) string {
	if m := quantisationInName.FindStringSubmatch(path[strings.LastIndexAny(path, `/\`)+1:]); m != nil {
		return strings.ToUpper(m[1])
	}
	return ""
}
