package querystring

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"tacho/store/record"
)

// encodeStretches takes whole seconds. It writes each stretch as the seconds since the last one's end,
// or since 1970, and its length: "1772463600-1740.84660-1750".
func encodeStretches(stretches record.Stretches) string {
	parts := make([]string, len(stretches))
	var last int64
	for i, s := range stretches {
		parts[i] = fmt.Sprintf("%d-%d", s.From.Unix()-last, s.To.Unix()-s.From.Unix())
		last = s.To.Unix()
	}
	return strings.Join(parts, ".")
}

func decodeStretches(text string) (*record.Stretches, error) {
	var stretches record.Stretches
	var last int64
	for part := range strings.SplitSeq(text, ".") {
		pauseText, lengthText, _ := strings.Cut(part, "-")
		pause, pauseErr := strconv.ParseUint(pauseText, 10, 33)
		length, lengthErr := strconv.ParseUint(lengthText, 10, 33)
		if pauseErr != nil || lengthErr != nil {
			return nil, fmt.Errorf("during: %q is not a start and a length in seconds, like 1772463600-300", part)
		}
		from := last + int64(pause)
		last = from + int64(length)
		stretches = append(stretches, record.Span{From: time.Unix(from, 0), To: time.Unix(last, 0)})
	}
	return &stretches, nil
}
