package config

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// A Memory is the size of a cache in bytes, which 0 turns off.
type Memory int64

// UnmarshalText reads sizes such as "16 MiB".
func (m *Memory) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n != 0 && n < 64<<10 || n > 16<<30 {
		return fmt.Errorf("%q is not a size from 64KiB to 16GiB, like 16MiB, or 0 to turn this off", text)
	}
	*m = Memory(n)
	return nil
}
