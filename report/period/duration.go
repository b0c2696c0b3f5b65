package period

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// unclearDuration matches a capital M, which is as likely to mean months as minutes,
// and two numbers that would be taken for one.
var unclearDuration = regexp.MustCompile(`\d\s*M\b|[\d.]\s+[\d.]`)

// ParseDuration reads lengths of time as people type them: 90s, 1h30m, 7d, 2 weeks.
func ParseDuration(text string) (time.Duration, error) {
	units := strings.NewReplacer(
		"weeks", "w", "week", "w",
		"days", "d", "day", "d",
		"hours", "h", "hour", "h", "hrs", "h", "hr", "h",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s",
	)
	short := strings.Join(strings.Fields(strings.ToLower(text)), "")
	short = strings.TrimSuffix(short, "ago")
	d, err := str2duration.ParseDuration(units.Replace(short))
	if err != nil || d < 0 || unclearDuration.MatchString(text) {
		return 0, fmt.Errorf("%q is not a length of time; give a number and s, m, h, d or w, like 30s or 7d", text)
	}
	return d, nil
}
