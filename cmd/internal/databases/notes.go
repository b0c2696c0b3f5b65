package databases

import (
	"context"
	"fmt"
	"slices"

	"tacho/store"
	"tacho/store/postgres"
	"tacho/store/record"
)

// AddCentralNote writes a note straight to a store. Its Corrects, and the ID that it gets, are numbers
// as reports on that store give them. It returns how many later notes have moved up by one.
func AddCentralNote(ctx context.Context, url string, n *record.Note) (renumbered int, _ error) {
	central, err := postgres.Open(ctx, url)
	if err != nil {
		return 0, err
	}
	defer central.Close()
	before, own, err := notesOf(ctx, central)
	if err != nil {
		return 0, err
	}
	stored := record.Note{At: n.At, Text: n.Text}
	if n.Corrects.Known {
		i := slices.IndexFunc(before, func(other record.Note) bool { return other.ID == n.Corrects })
		if i < 0 {
			return 0, fmt.Errorf("there is no note %d to correct; reports show each note's number", n.Corrects.V)
		}
		if stored.Corrects, err = ownID(ctx, url, own, before[i]); err != nil {
			return 0, err
		}
	}
	if err := postgres.AddNote(ctx, url, &stored); err != nil {
		return 0, err
	}
	after, _, err := notesOf(ctx, central)
	if err != nil {
		return 0, fmt.Errorf("the note was added, but its number could not be read: %w", err)
	}
	for _, listed := range after {
		if n.Same(listed) {
			n.ID = listed.ID
		}
	}
	for i := range before {
		if !before[i].Same(after[min(i, len(after)-1)]) {
			renumbered++
		}
	}
	return renumbered, nil
}

// ownID returns the id of a note among the store's own. A host's is repeated there first: a correction
// then points at it whatever its number becomes, and reports list the two as one.
func ownID(ctx context.Context, url string, own []record.Note, n record.Note) (record.Opt[int64], error) {
	if i := slices.IndexFunc(own, n.Same); i >= 0 {
		return own[i].ID, nil
	}
	repeated := record.Note{At: n.At, Text: n.Text}
	err := postgres.AddNote(ctx, url, &repeated)
	return repeated.ID, err
}

// notesOf returns all of a store's notes as reports number them, and those that were written straight to it.
func notesOf(ctx context.Context, central *postgres.Store) (all, own []record.Note, _ error) {
	members, err := central.Members(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range members {
		about, err := m.Host(ctx)
		if err == nil && about.ID == postgres.NotesID {
			own, err = notesIn(ctx, m)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	all, err = notesIn(ctx, members...)
	return all, own, err
}

func notesIn(ctx context.Context, members ...store.Member) ([]record.Note, error) {
	set, err := store.NewSet(ctx, members...)
	if err != nil {
		return nil, err
	}
	// Any span's facts hold the notes of all time.
	facts, err := set.Background(ctx, record.Span{})
	if err != nil {
		return nil, err
	}
	return facts.Notes, nil
}
