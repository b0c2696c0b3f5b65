package record

import "time"

// MaxNoteBytes is the longest note.
const MaxNoteBytes = 4000

// A Note is a user's dated remark. It is never changed; a later one corrects it.
type Note struct {
	ID       Opt[int64] `json:"id"`
	At       time.Time  `json:"at"`
	Text     string     `json:"text"`
	Corrects Opt[int64] `json:"corrects"`
}

// Same reports whether other is n in another database, which may have given it another ID.
func (n *Note) Same(other Note) bool {
	return n.At.UnixMicro() == other.At.UnixMicro() && n.Text == other.Text
}

// Fields lists n's columns.
func (n *Note) Fields() []Field {
	return []Field{
		{Name: "id", Int: &n.ID},
		{Name: "at", Time: &n.At},
		{Name: "text", Text: &n.Text},
		{Name: "corrects", Int: &n.Corrects},
	}
}
