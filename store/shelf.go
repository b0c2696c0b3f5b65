package store

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A kept file is called PREFIX.kept-TIME-RANDOM-RECORDS.jsonl.gz.
const (
	keptMark   = ".kept-"
	keptSuffix = ".jsonl.gz"
)

// A shelf is where one database's kept files are put and looked for.
type shelf struct {
	// places are in order of preference.
	places     []place
	complained map[string]bool
}

type place struct {
	folder string
	prefix string
	// spare is set for a folder of tacho's own, which is made when needed and must be private.
	spare bool
}

// newShelf prefers the database's folder. But the usual reasons to keep a file are
// that this folder is missing, or its disk full.
func newShelf(database string) shelf {
	s := shelf{
		places:     []place{{folder: filepath.Dir(database), prefix: filepath.Base(database) + keptMark}},
		complained: map[string]bool{},
	}
	sum := sha256.Sum256([]byte(database))
	cache, _ := os.UserCacheDir() // empty for a user with no home
	for _, parent := range []string{cache, os.TempDir(), sharedMemory} {
		if parent != "" {
			s.places = append(s.places, place{
				folder: filepath.Join(parent, "tacho-kept-"+strconv.Itoa(os.Geteuid())),
				prefix: fmt.Sprintf("%x%s", sum[:8], keptMark),
				spare:  true,
			})
		}
	}
	return s
}

// check fails for a spare folder that another user could have made or filled.
func (p place) check() error {
	if !p.spare {
		return nil
	}
	folder, err := os.Lstat(p.folder)
	if err != nil {
		return err
	}
	if !folder.IsDir() || !isPrivate(folder) {
		return fmt.Errorf("%s is not a private folder", p.folder)
	}
	return nil
}

// put keeps b in the first place that takes it.
func (s *shelf) put(b *batch, header keptHeader) (path string, err error) {
	name := fmt.Sprintf("%d-%s-%d%s", time.Now().UnixMicro(), rand.Text()[:10], len(b.requests), keptSuffix)
	var failures []error
	for _, p := range s.places {
		if p.spare {
			_ = os.MkdirAll(p.folder, 0o700) // check says what is wrong
		}
		path = filepath.Join(p.folder, p.prefix+name)
		if err = p.check(); err == nil {
			err = writeKept(path, b, header)
		}
		if err == nil {
			return path, nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// list returns the kept files, oldest first.
func (s *shelf) list() (paths []string) {
	for _, p := range s.places {
		if p.check() != nil {
			continue
		}
		entries, _ := os.ReadDir(p.folder) // it is read again in a moment
		for _, entry := range entries {
			name := entry.Name()
			if entry.Type().IsRegular() && strings.HasPrefix(name, p.prefix) && strings.HasSuffix(name, keptSuffix) {
				paths = append(paths, filepath.Join(p.folder, name))
			}
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(keptID(a), keptID(b)) })
	return paths
}

// firstComplaint keeps a file that stays from filling the log.
func (s *shelf) firstComplaint(path string) bool {
	first := !s.complained[path]
	s.complained[path] = true
	return first
}

// keptID is the part of a kept file's name that is the same in every place.
func keptID(path string) string {
	return strings.TrimSuffix(path[strings.LastIndex(path, keptMark)+len(keptMark):], keptSuffix)
}

// keptRecords is how many requests a file holds by its name, which outlasts damage.
func keptRecords(path string) int64 {
	id := keptID(path)
	records, _ := strconv.ParseInt(id[strings.LastIndex(id, "-")+1:], 10, 64)
	return min(records, maxBatch)
}
