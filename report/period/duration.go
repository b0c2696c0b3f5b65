package period

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads lengths of time as people type them: 90s, 1h30m, 7d, 2 weeks.
func ParseDuration(text string) (time.Duration, error) {
	short := strings.NewReplacer(" ", "", "ago", "", "weeks", "w", "week", "w", "days", "d", "day", "d",
		"hours", "h", "hour", "h", "hrs", "h", "hr", "h", "minutes", "m", "minute", "m", "mins", "m", "min", "m",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s").Replace(strings.ToLower(text))
	d, err := str2duration.ParseDuration(short)
	// A capital M is as likely to mean months as minutes.
	if err != nil || d < 0 || strings.HasSuffix(text, "M") {
		return 0, fmt.Errorf("%q is not a length of time; give a number and s, m, h, d or w, like 30s or 7d", text)
	}
	return d, nil
}
