package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

func TestHostsAreNamedByWhatTellsThemApart(t *testing.T) {
	// Each host is ID:NAME:PATH.
	for hosts, want := range map[string]string{
		"1::/d/a.db 2::/d/b.db":                   "a b",
		"1::/a/t.db 2::/b/t.db 1::/c/t.db":        "a b a",
		"1::/a/t.db 2::/a/u.db 3::/b/t.db":        "/a/t.db /a/u.db /b/t.db",
		"1:gpu1:/t.db 2:gpu2:/t.db":               "gpu1 gpu2",
		"1:box:/d/a.db 2:box:/d/b.db":             "a b",
		"1:box:/d/a.db 2:box:/d/b.db 3:gpu:/t.db": "box-a box-b gpu",
		"1:gpu1:/t.db 2:gpu1:/t.db 3:gpu2:/t.db":  "gpu1-1 gpu1-2 gpu2",
		"1:gpu1:/t.db 2:gpu1:/t.db":               "gpu1-1 gpu1-2",
		"1::/copy.db 1:gpu1:/t.db 2:gpu2:/t.db":   "gpu1 gpu1 gpu2",
		"1::/gpu1.db 2:gpu1:/t.db":                "gpu1-1 gpu1-2",
	} {
		var members []*member
		for host := range strings.FieldsSeq(hosts) {
			parts := strings.Split(host, ":")
			members = append(members, &member{about: Host{ID: parts[0], Name: parts[1], Path: parts[2]}})
		}
		names := hostNames(members)
		var got []string
		for _, m := range members {
			got = append(got, names[m.about.ID])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s are named %s, want %s", hosts, got, want)
		}
	}
}

func TestANewNoteRenumbersNoOther(t *testing.T) {
	note := func(id, at int64, text string, corrects int64) record.Note {
		return record.Note{
			ID: record.Some(id), At: time.Unix(at, 0), Text: text, Corrects: record.Opt[int64]{V: corrects, Known: corrects > 0},
		}
	}
	listed := func(lists ...[]record.Note) (text string) {
		for _, n := range joinNotes(lists) {
			text += fmt.Sprint(n.ID.V, n.Text, n.Corrects.V, " ")
		}
		return text
	}
	one := []record.Note{note(1, 10, "a", 0), note(2, 30, "c", 1)}
	other := []record.Note{note(1, 20, "b", 0), note(2, 40, "d", 1)}
	const want = "1a0 2b0 3c1 4d2 "
	for _, got := range []string{listed(one, other), listed(other, one), listed(one[:1], other, one)} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := listed(append(one, note(3, 50, "e", 0)), other); got != want+"5e0 " {
		t.Errorf("with a new note: %s", got)
	}
}
