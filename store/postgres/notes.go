package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tacho/store/record"
)

// notesLock is the key of an advisory lock.
const notesLock = migrationLock + 1

// NotesID is the [store.Host.ID] of the member that holds only the store's own notes.
const NotesID = "central-notes"

// AddNote writes a note straight to a store that a host has sent to, and gives it its ID. It can
// correct only another such note.
func AddNote(ctx context.Context, url string, n *record.Note) error {
	p, err := newPool(url)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.checkReadable(ctx); err != nil {
		return err
	}
	var id int64
	err = p.update(ctx, func(tx pgx.Tx) error {
		// A sequence would leave gaps, and reports number notes without any.
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(notesLock)); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, "SELECT coalesce(max(id), 0) + 1 FROM tacho.notes WHERE host IS NULL").Scan(&id)
		if err != nil {
			return err
		}
		if n.Corrects.Known && (n.Corrects.V < 1 || n.Corrects.V >= id) {
			return fmt.Errorf("note %d was not written to the store itself; reports show each note's number, "+
				"and a host's note is corrected on that host", n.Corrects.V)
		}
		_, err = tx.Exec(ctx, "INSERT INTO tacho.notes (id, at, text, corrects) VALUES ($1, $2, $3, $4)",
			id, n.At, storable(n.Text), pgtype.Int8{Int64: n.Corrects.V, Valid: n.Corrects.Known})
		return err
	})
	n.ID = record.Opt[int64]{V: id, Known: err == nil}
	return err
}
