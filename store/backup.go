package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Backup writes a consistent copy to a new file, while others go on writing.
func (db *DB) Backup(ctx context.Context, to string) error {
	if err := createPrivate(to); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left as it is; choose a new name", to)
	} else if err != nil {
		return err
	}
	to, err := filepath.Abs(to)
	if err == nil {
		_, err = db.sql.ExecContext(ctx, "VACUUM INTO ?", to)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("copying to %s: %w", to, err), os.Remove(to))
	}
	return nil
}
