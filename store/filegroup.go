package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A watchedFile is one file, whatever becomes of its name. The zero value is no file.
type watchedFile struct {
	tracker
	info fs.FileInfo
}

func watchFile(path string) (watchedFile, error) {
	t := track(path)
	info, err := t.stat()
	if err != nil {
		info, err = os.Stat(path)
	}
	return watchedFile{tracker: t, info: info}, err
}

func (f watchedFile) isAt(path string) bool { return isAt(f.info, path) }

// A fileGroup is a database and its sidecars, which it keeps together.
type fileGroup struct {
	path string
	// base is the name, without symbolic links, after which the sidecars are named.
	base           string
	main, wal, shm watchedFile
}

func watchGroup(path string) (fileGroup, error) {
	base, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fileGroup{}, err
	}
	main, err := watchFile(base)
	if err != nil {
		return fileGroup{}, err
	}
	g := fileGroup{path: path, base: base, main: main}
	g.findSidecars()
	return g, nil
}

// findSidecars notes those that the database has now, which may be none.
func (g *fileGroup) findSidecars() {
	wal, _ := watchFile(g.base + walSuffix)
	shm, _ := watchFile(g.base + shmSuffix)
	// After a move they may be the next database's.
	if g.mainInPlace() {
		g.wal, wal = wal, g.wal
		g.shm, shm = shm, g.shm
	}
	wal.close()
	shm.close()
}

func (g *fileGroup) mainInPlace() bool { return g.main.isAt(g.path) }

func (g *fileGroup) sidecarsInPlace() bool {
	return (g.wal.info == nil || g.wal.isAt(g.base+walSuffix)) &&
		(g.shm.info == nil || g.shm.isAt(g.base+shmSuffix))
}

// hasWAL reports whether whoever next opens a moved database will find its WAL.
func (g *fileGroup) hasWAL() bool {
	return g.wal.isAt(g.base+walSuffix) || g.wal.isAt(g.main.path()+walSuffix)
}

// reunite puts the sidecars beside a database that was moved. Where that cannot be
// done, it frees their names, and keeps a WAL that holds anything as an orphan.
func (g *fileGroup) reunite() {
	unlock := lockFolder(filepath.Dir(g.base))
	defer unlock()
	to := g.main.path()
	if g.main.isAt(to) && g.wal.moveTo(to+walSuffix) {
		if !g.shm.moveTo(to + shmSuffix) {
			g.shm.removeFrom(g.base + shmSuffix)
		}
		g.base = to
		return
	}
	if g.main.isAt(g.base) {
		return // only a link to it has changed
	}
	if g.wal.isAt(g.base + walSuffix) {
		orphanWAL(g.base)
	}
	if !hasContent(g.base + orphanSuffix) {
		g.wal.removeFrom(g.base + orphanSuffix)
	}
	g.shm.removeFrom(g.base + shmSuffix)
}

// removeSidecars is for those that nobody needs. It leaves alone what another process
// has since made.
func (g *fileGroup) removeSidecars() {
	unlock := lockFolder(filepath.Dir(g.base))
	defer unlock()
	g.wal.removeFrom(g.base + walSuffix)
	g.wal.removeFrom(g.base + orphanSuffix)
	if now := g.wal.path(); strings.HasPrefix(now, g.base+orphanSuffix) {
		g.wal.removeFrom(now)
	}
	g.shm.removeFrom(g.base + shmSuffix)
}

// moveTo reports whether the file is at path afterwards. It replaces no other.
func (f watchedFile) moveTo(path string) bool {
	if _, err := os.Lstat(path); err == nil {
		return f.isAt(path)
	}
	from := f.path()
	if f.isAt(from) {
		_ = os.Rename(from, path) // its owner may be moving it too
	}
	return f.isAt(path)
}

func (f watchedFile) removeFrom(path string) {
	if f.isAt(path) {
		_ = os.Remove(path) // if it stays, so does the folder's fault, which opening reports
	}
}

func (g *fileGroup) close() {
	g.main.close()
	g.wal.close()
	g.shm.close()
}
