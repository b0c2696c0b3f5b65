package webui

import (
	"encoding/base64"
	"encoding/json"

	"tacho/internal/interval"
	"tacho/internal/search"
	"tacho/store/record"
)

// A cursor is a place in a list, next to a row and not at a number, so that arrivals
// neither repeat nor skip rows. It holds the period too, as a relative one moves on.
type cursor struct {
	From      int64               `json:"f"`
	To        int64               `json:"t"`
	Column    string              `json:"c"`
	Ascending bool                `json:"a,omitempty"`
	Value     record.Opt[float64] `json:"v,omitzero"`
	At        int64               `json:"s"`
	// ID is bytes, since JSON would alter text that is not UTF-8.
	ID     []byte `json:"i"`
	Back   bool   `json:"b,omitempty"`
	Offset int    `json:"o"`
}

// cursor returns the place after r or, with back, before it. offset is that of the page there.
func (q *listQuery) cursor(r *record.Request, offset int, back bool) string {
	span := interval.Of(q.query.Span)
	key := q.order.KeyOf(r)
	// It fails only for an infinite value, which no page can show either.
	text, _ := json.Marshal(cursor{
		From:      span.From,
		To:        span.To,
		Column:    q.order.Column,
		Ascending: q.order.Ascending,
		Value:     key.Value,
		At:        key.At,
		ID:        []byte(key.ID),
		Back:      back,
		Offset:    offset,
	})
	return base64.RawURLEncoding.EncodeToString(text)
}

// follow moves q to a cursor's place and period.
func (q *listQuery) follow(text string) error {
	var c cursor
	plain, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(plain, &c)
	}
	span := interval.Interval{From: c.From, To: c.To}
	if err != nil || span.Length() == 0 || c.Offset < 0 {
		return badRequest("cursor: it is not one that a list gave, or was cut short; leave it out for the first page")
	}
	if (search.Order{Column: c.Column, Ascending: c.Ascending}) != q.order {
		return badRequest("cursor: it is from a list with another sort or order; leave it out for the first page")
	}
	q.query.Span = span.Span()
	q.at = search.Position{Offset: c.Offset, Key: &search.Key{Value: c.Value, At: c.At, ID: string(c.ID)}, Back: c.Back}
	return nil
}
