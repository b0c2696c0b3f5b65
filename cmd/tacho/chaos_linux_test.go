package main

import (
	"database/sql"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	chaosFor  = flag.Duration("chaos", 0, "go on with TestChaos for this long")
	chaosSeed = flag.Uint64("seed", 1, "the seed of TestChaos")
)

// TestChaos throws faults at mixed traffic, in random order and overlapping.
func TestChaos(t *testing.T) {
	u := newUser(t)
	disk := newChaosDisk(t)
	// The queue is short so that some records are lost, and must be counted.
	u.env = append(u.env, "TACHO_MAX_QUEUED=300", "HOME="+u.dir, "TMPDIR="+u.dir)
	upstream := newChaosUpstream(t)
	l := u.startLineage(u.serveCommand("http://"+upstream.address, "--db", disk.db))

	traffic := &chaosTraffic{t: t, base: l.base, upstream: upstream, done: make(chan struct{})}
	for client := range uint64(6) {
		traffic.clients.Go(func() { traffic.send(rand.New(rand.NewPCG(*chaosSeed, client+1))) })
	}
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	faults := []func(){l.handOver, disk.toggleLock, disk.move, disk.toggleFull, upstream.restart}
	rounds := 0
	for end := time.Now().Add(*chaosFor); (rounds < 6 || time.Now().Before(end)) && !t.Failed(); rounds++ {
		for _, i := range random.Perm(len(faults)) {
			faults[i]()
			traffic.await(random.Int64N(150))
		}
	}
	close(traffic.done)
	traffic.clients.Wait()
	disk.mend()

	l.awaitOnlyLatest()
	l.stop()
	// Whatever the last process could not write is stored by the next.
	u.serve("http://"+upstream.address, "--db", disk.db).stop()
	stored, lost := disk.tally()
	answered := traffic.measured.Load()
	t.Logf("%d faults: %d requests to be recorded (%d failed with the upstream), %d stored in %d files, %d counted as lost",
		rounds*len(faults), answered, traffic.failed.Load(), stored, disk.moves+1, lost)
	if stored+lost != answered || stored == 0 {
		t.Error("the records do not add up")
	}
}

// A chaosDisk is a real file system that holds the database.
type chaosDisk struct {
	t          testing.TB
	folder, db string
	moves      int
	full       bool
	unlock     func() // nil unless it is locked
}

const chaosDiskSize = "size=2g"

func newChaosDisk(t testing.TB) *chaosDisk {
	folder := t.TempDir()
	if err := unix.Mount("tmpfs", folder, "tmpfs", 0, chaosDiskSize); err != nil {
		missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { unix.Unmount(folder, unix.MNT_DETACH) })
	return &chaosDisk{t: t, folder: folder, db: filepath.Join(folder, "tacho.db")}
}

// toggleFull shrinks the disk to what it holds, or gives it room again.
func (d *chaosDisk) toggleFull() {
	d.full = !d.full
	eventually(d.t, "the disk is resized", func() bool {
		size := chaosDiskSize
		if d.full {
			var disk unix.Statfs_t
			unix.Statfs(d.folder, &disk)
			size = fmt.Sprint("nr_blocks=", max(disk.Blocks-disk.Bfree, 1))
		}
		return unix.Mount("", d.folder, "", unix.MS_REMOUNT, size) == nil
	})
}

// toggleLock takes the write lock as another program would, if the other faults let it.
func (d *chaosDisk) toggleLock() {
	if d.unlock != nil {
		d.unlock()
		d.unlock = nil
		return
	}
	db := must(sql.Open("sqlite", "file:"+d.db+"?mode=rw&_txlock=immediate&_pragma=busy_timeout(2000)"))
	tx, err := db.Begin()
	if err != nil {
		db.Close()
		return
	}
	d.unlock = func() {
		tx.Rollback()
		db.Close()
	}
}

func (d *chaosDisk) move() {
	if os.Rename(d.db, filepath.Join(d.folder, fmt.Sprint("moved-", d.moves, ".db"))) == nil {
		d.moves++
	}
}

func (d *chaosDisk) mend() {
	if d.unlock != nil {
		d.toggleLock()
	}
	if d.full {
		d.toggleFull()
	}
}

// tally reads all the databases, and fails the test if a request is in two.
func (d *chaosDisk) tally() (stored, lost int64) {
	places := map[string]string{}
	for _, path := range must(filepath.Glob(filepath.Join(d.folder, "*.db"))) {
		db := must(sql.Open("sqlite", path))
		var verdict string
		var format int
		err := db.QueryRow("SELECT * FROM pragma_integrity_check, pragma_user_version").Scan(&verdict, &format)
		if verdict != "ok" {
			d.t.Errorf("%s, of %d bytes, is damaged: %q %v", path, must(os.Stat(path)).Size(), verdict, err)
		}
		// One that was moved as soon as it was made holds nothing.
		if format > 0 {
			var clients string
			var counted int64
			db.QueryRow("SELECT coalesce(group_concat(client, ' '), '') FROM requests").Scan(&clients)
			db.QueryRow("SELECT coalesce(sum(lost), 0) FROM counters").Scan(&counted)
			lost += counted
			for client := range strings.FieldsSeq(clients) {
				if other, seen := places[client]; seen {
					d.t.Errorf("request %s is in %s and in %s", client, other, path)
				}
				places[client] = path
			}
		}
		db.Close()
	}
	return int64(len(places)), lost
}

// A chaosUpstream answers each request with bytes that follow from its number.
type chaosUpstream struct {
	t       testing.TB
	address string
	server  *http.Server
	// epoch is odd during a restart.
	epoch atomic.Int64
	seen  sync.Map
}

func newChaosUpstream(t testing.TB) *chaosUpstream {
	// No client's end of a connection has this host, so none takes the port while it is free.
	u := &chaosUpstream{t: t, address: "127.0.0.2:0"}
	u.start()
	t.Cleanup(func() { u.server.Close() })
	return u
}

func (u *chaosUpstream) start() {
	ln := must(net.Listen("tcp", u.address))
	u.address = ln.Addr().String()
	u.server = &http.Server{Handler: u}
	go u.server.Serve(ln)
}

func (u *chaosUpstream) restart() {
	u.epoch.Add(1)
	u.server.Close()
	u.start()
	u.epoch.Add(1)
}

func (u *chaosUpstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c chaosCall
	if _, err := fmt.Sscan(r.Header.Get("Call"), &c.kind, &c.number); err != nil {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if _, again := u.seen.LoadOrStore(c.number, true); again {
		u.t.Errorf("%v reached the server twice", c)
	}
	if string(body) != c.body() {
		u.t.Errorf("%v reached the server changed", c)
	}
	status, pieces := c.reply()
	if c.kind == chaosStream {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	w.WriteHeader(status)
	pace := time.NewTicker(5 * time.Millisecond)
	defer pace.Stop()
	for i, piece := range pieces {
		if i > 0 {
			http.NewResponseController(w).Flush()
			<-pace.C
		}
		io.WriteString(w, piece)
	}
}

type chaosKind int

const (
	chaosSmall chaosKind = iota
	chaosLarge
	chaosStream
	chaosRejected
	chaosServerError
	chaosUpload // to a path that is not measured
	chaosKinds
)

type chaosCall struct {
	kind   chaosKind
	number int64
}

// text is past the sizes that tacho sends in one piece, for the kinds that are large.
func (c chaosCall) text() string {
	word := fmt.Sprintf("%07d ", c.number)
	if c.kind == chaosLarge || c.kind == chaosUpload {
		return strings.Repeat(word, 10_000)
	}
	return word
}

func (c chaosCall) body() string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":"%s"}],"stream":%t}`, c.text(), c.kind == chaosStream)
}

func (c chaosCall) reply() (status int, pieces []string) {
	switch c.kind {
	case chaosStream:
		for i := range c.number % 40 {
			pieces = append(pieces, fmt.Sprintf(`data: {"choices":[{"delta":{"content":"%d.%d"}}]}`+"\n\n", c.number, i))
		}
		return http.StatusOK, append(pieces, `data: {"choices":[{"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	case chaosRejected:
		return http.StatusBadRequest, []string{fmt.Sprintf(`{"error":{"message":"%d"}}`, c.number)}
	case chaosServerError:
		return http.StatusInternalServerError, []string{fmt.Sprint("failed ", c.number)}
	}
	return http.StatusOK, []string{`{"choices":[{"message":{"content":"` + c.text() + `"},"finish_reason":"stop"}]}`}
}

// A chaosTraffic is the clients, who check every reply.
type chaosTraffic struct {
	t        testing.TB
	base     string
	upstream *chaosUpstream
	done     chan struct{}
	clients  sync.WaitGroup

	sent, measured, failed atomic.Int64
}

// await returns when n more requests have been sent.
func (tr *chaosTraffic) await(n int64) {
	goal := tr.sent.Load() + n
	eventually(tr.t, "traffic flows", func() bool { return tr.sent.Load() >= goal })
}

func (tr *chaosTraffic) send(random *rand.Rand) {
	pace := time.NewTicker(20 * time.Millisecond)
	defer pace.Stop()
	for {
		select {
		case <-tr.done:
			return
		case <-pace.C:
		}
		c := chaosCall{kind: chaosKind(random.IntN(int(chaosKinds))), number: tr.sent.Add(1)}
		path := "/api/blobs/sha256:00"
		if c.kind != chaosUpload {
			path = chatPath
			tr.measured.Add(1)
		}
		epoch := tr.upstream.epoch.Load()
		status, reply, err := call(http.MethodPost, tr.base+path, c.body(), "Call", fmt.Sprint(c.kind, c.number),
			"X-Tacho-Client", fmt.Sprint(c.number), "Connection", []string{"keep-alive", "close"}[random.IntN(2)])
		wantStatus, pieces := c.reply()
		if err == nil && status == wantStatus && reply == strings.Join(pieces, "") {
			continue
		}
		// A direct client fails too if the server goes down under it, and can tell that it has.
		restarted := epoch%2 == 1 || epoch != tr.upstream.epoch.Load()
		if !restarted || err == nil && status != http.StatusBadGateway {
			tr.t.Errorf("%v got %d %v %.200q", c, status, err, reply)
		}
		tr.failed.Add(1)
	}
}
