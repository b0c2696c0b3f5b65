package store

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"tacho/internal/atomicfile"
	"tacho/store/record"
)

// keptFormat rises only if a reader that skips unknown columns would misread a file.
// Every later tacho must go on reading each one.
const keptFormat = 1

var errKeptDamaged = errors.New("the file is damaged")

// A kept file is JSON lines: a keptHeader, then keptRows. It is gzipped for the
// checksum, and because the disk may be nearly full.
type keptHeader struct {
	Format int `json:"tacho_kept"`
	// KeyID names the key that the file's hashes were made with.
	KeyID string `json:"key_id"`
	// SharedKey says that this is a fleet's key, and no database's own.
	SharedKey bool `json:"shared_key,omitempty"`
}

// A keptRow is a row of one of the database's tables. Unknown values are left out.
type keptRow struct {
	Table   string                     `json:"table"`
	Columns map[string]json.RawMessage `json:"columns"`
}

type counterRow struct {
	at          time.Time
	upstream    string
	lost, other record.Opt[int64]
}

func (c *counterRow) fields() []record.Field {
	return []record.Field{
		{Name: "at", Time: &c.at},
		{Name: "upstream", Text: &c.upstream},
		{Name: "lost", Int: &c.lost},
		{Name: "other", Int: &c.other},
	}
}

type uptimeRow struct {
	record.Uptime
	run string
}

func (u *uptimeRow) fields() []record.Field {
	return append(u.Fields(), record.Field{Name: "run", Text: &u.run})
}

// writeKept makes a private file that is whole or absent.
func writeKept(path string, b *batch, header keptHeader) error {
	file, err := atomicfile.Begin(path, 0o600)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := encodeKept(file, b, header); err != nil {
		return err
	}
	return file.Replace()
}

func encodeKept(to io.Writer, b *batch, header keptHeader) error {
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	lines := json.NewEncoder(packed)
	err := lines.Encode(header)
	add := func(table string, fields []record.Field) {
		if err == nil {
			err = lines.Encode(keptRow{Table: table, Columns: encodeColumns(fields)})
		}
	}
	for _, r := range b.requests {
		add("requests", r.Fields())
	}
	for _, r := range b.readings {
		if r.server != nil {
			add("server_samples", r.server.Fields())
		}
		if r.gpu != nil {
			add("gpu_samples", r.gpu.Fields())
		}
		for _, t := range r.traits {
			add("traits", t.Fields())
		}
	}
	for key, c := range b.counters {
		row := counterRow{
			at:       time.UnixMicro(key.minute),
			upstream: key.upstream,
			lost:     record.Some(c.Lost),
			other:    record.Some(c.Other),
		}
		add("counters", row.fields())
	}
	for key, span := range b.uptime {
		row := uptimeRow{Uptime: record.Uptime{Upstream: key.upstream, Span: span}, run: key.run}
		add("uptime", row.fields())
	}
	if err != nil {
		return err
	}
	return packed.Close()
}

func encodeColumns(fields []record.Field) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for i, f := range fields {
		// Only NaN and infinity fail, and they measure nothing.
		value, err := json.Marshal((*cell)(&fields[i]).value())
		if err == nil && string(value) != "null" {
			values[f.Name] = value
		}
	}
	return values
}

// readKept returns all of a kept file, or nothing.
func readKept(path string) (b *batch, header keptHeader, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, header, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	b, header, err = decodeKept(file)
	_, diskFailed := errors.AsType[*fs.PathError](err)
	switch {
	case diskFailed:
		return nil, header, err
	case err != nil:
		return nil, header, fmt.Errorf("%w: %w", errKeptDamaged, err)
	case header.Format > keptFormat:
		return nil, header, errors.New("it was written by a newer tacho; upgrade tacho")
	}
	return b, header, nil
}

// decodeKept reads only the header of a newer format.
func decodeKept(from io.Reader) (*batch, keptHeader, error) {
	var header keptHeader
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return nil, header, err
	}
	lines := json.NewDecoder(unpacked)
	if err := lines.Decode(&header); err != nil || header.Format > keptFormat {
		return nil, header, err
	}
	b := &batch{}
	for {
		var row keptRow
		err := lines.Decode(&row)
		if errors.Is(err, io.EOF) {
			return b, header, nil
		}
		if err == nil {
			err = row.addTo(b)
		}
		if err != nil {
			return nil, header, err
		}
	}
}

func (row keptRow) addTo(b *batch) error {
	var err error
	switch row.Table {
	case "requests":
		r := &record.Request{}
		err = row.decode(r.Fields())
		b.requests = append(b.requests, r)
	case "server_samples":
		s := &record.ServerSample{}
		err = row.decode(s.Fields())
		b.readings = append(b.readings, reading{server: s})
	case "gpu_samples":
		s := &record.GPUSample{}
		err = row.decode(s.Fields())
		b.readings = append(b.readings, reading{gpu: s})
	case "traits":
		var t record.Trait
		err = row.decode(t.Fields())
		b.readings = append(b.readings, reading{traits: []record.Trait{t}})
	case "counters":
		var c counterRow
		err = row.decode(c.fields())
		b.counters.add(c.at, record.Counters{Upstream: c.upstream, Lost: c.lost.V, Other: c.other.V})
	case "uptime":
		var u uptimeRow
		err = row.decode(u.fields())
		b.addUptime(uptimeKey{upstream: u.Upstream, run: u.run}, u.Span)
	default:
		err = fmt.Errorf("there is no table %q", row.Table)
	}
	return err
}

func (row keptRow) decode(fields []record.Field) error {
	for _, f := range fields {
		value, known := row.Columns[f.Name]
		var err error
		switch {
		case !known:
		case f.Text != nil:
			err = json.Unmarshal(value, f.Text)
		case f.Int != nil:
			err = json.Unmarshal(value, f.Int)
		case f.Real != nil:
			err = json.Unmarshal(value, f.Real)
		case f.Bool != nil:
			err = json.Unmarshal(value, f.Bool)
		default:
			var micros int64
			err = json.Unmarshal(value, &micros)
			*f.Time = time.UnixMicro(micros).UTC()
		}
		if err != nil {
			return fmt.Errorf("%s.%s: %w", row.Table, f.Name, err)
		}
	}
	return nil
}
