package probe

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// maxModels is the most models that are kept of one server.
const maxModels = 256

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
	// Models are those that were loaded, by the name that clients ask for.
	Models map[string]Model
	// Err is why the picture is incomplete.
	Err error

	// single is set for a server that runs one model under any name.
	single bool
}

// A Model is a loaded model, and the server that runs it.
type Model struct {
	// Name is the one in its replies.
	Name    string
	Runtime record.Runtime
	Traits  record.Traits

	route  route
	asleep bool
}

// Model returns the model that answers to name, and whether it is known to be
// loaded. If not, only its Runtime is set.
func (s *Server) Model(name string) (Model, bool) {
	m, ok := s.Models[record.ModelName(name)]
	if !ok && s.single && len(s.Offered) > 0 {
		m, ok = s.Models[s.Offered[0]]
	}
	m.Runtime = cmp.Or(m.Runtime, s.Runtime)
	return m, ok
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

func (s *Server) add(asked string, m Model) {
	if len(s.Models) < maxModels {
		m.Name = record.ModelName(record.Name(m.Name))
		s.Models[record.ModelName(record.Name(asked))] = m
	}
}

// positive spells a count, or is empty.
func positive(values ...gjson.Result) string {
	for _, v := range values {
		if v.Type == gjson.Number && v.Num >= 1 && v.Num <= record.MaxCount {
			return strconv.FormatInt(v.Int(), 10)
		}
	}
	return ""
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
