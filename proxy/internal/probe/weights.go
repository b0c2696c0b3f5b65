package probe

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/internal/experts"
	"tacho/store/record"
)

// someExperts is the experts trait of a mixture.
const someExperts = "some"

// expertsIn gives that trait by a model's path or architecture, which its served name may hide.
func expertsIn(names ...string) string {
	if slices.ContainsFunc(names, experts.InName) {
		return someExperts
	}
	return ""
}

// decimal spells a positive number to four digits, or is empty.
func decimal(x float64) string {
	if !(x > 0 && x <= record.MaxCount) {
		return ""
	}
	return strconv.FormatFloat(x, 'g', 4, 64)
}

func gigabytes(bytes float64) string { return decimal(bytes / 1e9) }

// sglangWeights goes by the GiB of memory that loading took from one rank. On a CPU that is
// the whole machine's free memory, which says little.
func sglangWeights(info gjson.Result) string {
	if info.Get("device").Str == "cpu" {
		return ""
	}
	ranks := max(info.Get("tp_size").Num, 1) * max(info.Get("pp_size").Num, 1)
	return gigabytes(info.Get("internal_states.0.memory_usage.weight").Num * (1 << 30) * ranks)
}

func sglangOnCPU(info gjson.Result) string {
	switch {
	case info.Get("device").Str == "cpu":
		return record.AllOnCPU
	case info.Get("cpu_offload_gb").Num > 0:
		return record.SomeOnCPU
	case info.Get("device").Str != "":
		return record.NoneOnCPU
	}
	return ""
}

// ollamaOnCPU compares what a loaded model takes with the part of that which is on a GPU.
func ollamaOnCPU(loaded gjson.Result) string {
	onGPU := loaded.Get("size_vram")
	switch {
	case !onGPU.Exists():
		return ""
	case onGPU.Num == 0:
		return record.AllOnCPU
	case onGPU.Num < loaded.Get("size").Num:
		return record.SomeOnCPU
	}
	return record.NoneOnCPU
}

// ollamaWeights describes a model's file. That makes Ollama read the file's header, so it is asked
// once for each digest. It returns nil if that is worth trying again.
func (s *survey) ollamaWeights(ctx context.Context, via route, name, digest string) record.Traits {
	if was := s.earlier[storedName(name)]; was.weights != nil && was.Traits[record.TraitFingerprint] == digest {
		return was.weights
	}
	question, err := json.Marshal(map[string]string{"model": name})
	if err != nil {
		return nil
	}
	// The picture is complete without these pages, so their failures are kept apart.
	aside := &survey{Client: s.Client}
	shown := aside.post(ctx, via.to("/api/show"), question)
	files := aside.get(ctx, via.to("/api/tags")).Get("models")
	if aside.err != nil {
		return nil
	}
	metadata := shown.Get("model_info").Map()
	prefix := metadata["general.architecture"].Str
	all := metadata[prefix+".expert_count"].Num
	used := metadata[prefix+".expert_used_count"].Num
	traits := record.Traits{record.TraitWeights: "", record.TraitExperts: "", record.TraitActiveShare: ""}
	if all > 1 {
		traits[record.TraitExperts] = someExperts
	}
	traits[record.TraitActiveShare] = decimal(activeShare(shown.Get("tensors").Array(), used, all))
	for _, file := range files.Array() {
		if file.Get("name").Str == name {
			traits[record.TraitWeights] = gigabytes(file.Get("size").Num)
		}
	}
	return traits
}

var (
	// unreadTensor finds the encoders of pictures and sound, and tables of which a token takes one row.
	unreadTensor = regexp.MustCompile(`^(v|a|mm)\.|^per_layer_token_embd\.`)
	bitsInType   = regexp.MustCompile(`\d+`)
)

// activeShare is how much of a GGUF file's bytes a token reads, with so many experts used of all. It is 0 if unknown.
func activeShare(tensors []gjson.Result, used, all float64) float64 {
	// Without an output layer of its own, a model uses its embeddings as one.
	untied := slices.ContainsFunc(tensors, func(t gjson.Result) bool { return t.Get("name").Str == "output.weight" })
	var total, read, inExperts float64
	for _, tensor := range tensors {
		name := tensor.Get("name").Str
		bits := tensorBits(tensor)
		total += bits
		switch {
		case unreadTensor.MatchString(name), untied && name == "token_embd.weight":
		case all > 1 && strings.Contains(name, "_exps"):
			inExperts += bits
			read += bits * used / all
		default:
			read += bits
		}
	}
	if total == 0 || all > 1 && (inExperts == 0 || used < 1 || used > all) {
		return 0
	}
	return read / total
}

// tensorBits goes by the number in a type's name, as in BF16 and Q4_K. Blocks' scales add about half a bit.
func tensorBits(tensor gjson.Result) float64 {
	bits, _ := strconv.ParseFloat(bitsInType.FindString(tensor.Get("type").Str), 64) // 0 if it has none
	if bits > 0 && bits < 16 {
		bits += 0.5
	}
	for _, length := range tensor.Get("shape").Array() {
		bits *= length.Num
	}
	return bits
}
