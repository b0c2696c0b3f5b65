package hardware

import (
	"cmp"
	"os"
	"strings"
)

// libdrmNames has a line of "device,\trevision,\tname" for each model, with the ids in hexadecimal.
const libdrmNames = "/usr/share/libdrm/amdgpu.ids"

// amdName always starts with the maker, by which a report knows not to ask for a CUDA version.
func amdName(device, namesFile string) string {
	id := strings.TrimPrefix(readText(device, "device"), "0x")
	revision := strings.TrimPrefix(readText(device, "revision"), "0x")
	// Only server cards tell their own name.
	name := cmp.Or(readText(device, "product_name"), listedName(namesFile, id, revision), "GPU "+id)
	return strings.TrimSpace("AMD " + strings.TrimPrefix(name, "AMD "))
}

func listedName(namesFile, id, revision string) string {
	list, _ := os.ReadFile(namesFile) // a server may have no libdrm
	for line := range strings.Lines(string(list)) {
		if name, found := strings.CutPrefix(line, strings.ToUpper(id+",\t"+revision+",\t")); found {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
