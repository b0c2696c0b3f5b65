package exchange

import (
	"fmt"
	"slices"

	"tacho/store/record"
)

// A dialect fills in a request from a row. An [Omission] leaves the row out.
type dialect func(*row, *record.Request) error

func (rd *reading) chooseDialect(first *row) error {
	if rd.dialect != nil {
		return nil
	}
	log := logOf(first.keys)
	switch {
	case rd.asksForLog() && rd.Format != log:
		return fmt.Errorf("it lacks the keys of a %s log; %s", rd.Format, likelyFormat(log, first))
	case log == formatLiteLLM && !rd.namesTime():
		rd.dialect = rd.readLiteLLM
	case log == formatLlamaSwap && !rd.namesTime():
		rd.dialect = rd.readLlamaSwap
	default:
		m, err := rd.newMapping(first)
		if err != nil {
			return err
		}
		rd.dialect = m.read
		if !m.foreign && !first.table {
			rd.limit = maxLine
		}
		return nil
	}
	if len(rd.Columns) > 0 {
		return fmt.Errorf("it is a %s log, whose columns tacho knows; leave out --column", log)
	}
	return nil
}

func (in *Reader) asksForLog() bool {
	return in.Format == formatLiteLLM || in.Format == formatLlamaSwap
}

// logOf names the program whose log has these keys, if any.
func logOf(keys []string) string {
	has := func(names ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(names, plainKey(key)) })
	}
	switch {
	case has("started_at"):
		return ""
	case has("request_id") && has("starttime") && has("endtime"):
		return formatLiteLLM
	case has("duration_ms") && has("timestamp", "ts_created") && has("req_path", "tokens_per_second", "has_capture"),
		has("duration") && has("time") && has("generated"):
		return formatLlamaSwap
	}
	return ""
}

func likelyFormat(log string, first *row) string {
	switch {
	case log != "":
		return "try --format " + log
	case first.index("started_at") >= 0:
		return "it has tacho's own, so leave out --format"
	}
	return "it has " + listKeys(first.keys) + ". Leave out --format to name them with --column"
}
