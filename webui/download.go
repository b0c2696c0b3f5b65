package webui

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"tacho/internal/search"
	"tacho/store/exchange"
	"tacho/store/record"
)

const (
	// These bound the memory of paused downloads. A large one is in Parquet, and holds a row group,
	// or is sorted by a figure, and holds its keys.
	maxDownloads, maxLargeDownloads = 32, 4
	// maxPause is how long a visitor may read nothing of a reply.
	maxPause = 10 * time.Minute
)

// export sends every request that passes the filter: in the list's order if one is given, and else oldest first.
func (s *Server) export(v *visit) error {
	if err := v.only(append(searchKeys(), "format")...); err != nil {
		return err
	}
	format := cmp.Or(v.query.Get("format"), exchange.Formats()[0])
	if !slices.Contains(exchange.Formats(), format) {
		return badRequest("format: %q is not one of %s", format, strings.Join(exchange.Formats(), ", "))
	}
	q, err := s.readListQuery(v)
	if err != nil {
		return err
	}
	slots := s.downloads
	if format == "parquet" || q.order.Column != search.ByTime {
		slots = s.largeDownloads
	}
	if !slots.TryAcquire(1) {
		return busy("too many downloads are in progress; finish or cancel one, or use `tacho export`")
	}
	each := (*search.Search).Each
	if v.query.Has("sort") || v.query.Has("order") {
		each = (*search.Search).Sorted
	}
	// The download outlives the visit, which ends when this handler returns.
	ctx, cancel := context.WithCancel(s.ctx)
	defer context.AfterFunc(v.ctx, cancel)()
	conn := v.Context().Conn()
	from, to := io.Pipe()
	go func() {
		w := &turnWriter{ctx: ctx, turn: s.exporting, to: to, conn: conn}
		err := s.panics.Run(func() error { return s.writeAll(ctx, q, each, format, w) })
		w.leave()
		slots.Release(1)
		to.CloseWithError(err)
	}()
	body := &download{from: bufio.NewReader(from), pipe: from, cancel: cancel, conn: conn}
	// Until the first byte, a failure can still have its status.
	if _, err := body.from.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		cancel()
		return err
	}
	body.complete = v.Method() == http.MethodHead
	v.Attachment("tacho-requests." + format)
	return v.SendStream(body)
}

// A traversal visits all of a search's matches.
type traversal func(*search.Search, context.Context, func(*record.Request) error) error

func (s *Server) writeAll(ctx context.Context, q *listQuery, each traversal, format string, to *turnWriter) error {
	if err := to.take(); err != nil {
		return err
	}
	source, done, err := s.opts.Open(ctx)
	if err != nil {
		return err
	}
	defer done()
	matches, err := search.New(ctx, source, q.query, q.order)
	if err != nil {
		return err
	}
	// An export that has nothing to send lets others read too.
	matches.Pause = func() error {
		to.leave()
		return to.take()
	}
	buffer := bufio.NewWriterSize(to, 32<<10)
	w := exchange.New(format, buffer)
	err = each(matches, ctx, func(r *record.Request) error {
		r.Client = q.query.Rules.Name(r)
		return w.Write(r)
	})
	if err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return buffer.Flush()
}

// A turnWriter lets exports work in turns, so that together they take one core from
// the proxy. It gives up its turn while it waits for its visitor.
type turnWriter struct {
	ctx  context.Context
	turn *semaphore.Weighted
	held bool
	to   io.Writer
	conn net.Conn
}

func (w *turnWriter) take() error {
	err := w.turn.Acquire(w.ctx, 1)
	w.held = err == nil
	return err
}

func (w *turnWriter) leave() {
	if w.held {
		w.held = false
		w.turn.Release(1)
	}
}

func (w *turnWriter) Write(p []byte) (int, error) {
	w.leave()
	// fasthttp's deadline is for the whole reply. If this fails, so will the write.
	_ = w.conn.SetWriteDeadline(time.Now().Add(maxPause))
	n, err := w.to.Write(p)
	if err != nil {
		return n, err
	}
	return n, w.take()
}

// A download is a reply's body. Closing it before its end resets the connection.
type download struct {
	from     *bufio.Reader
	pipe     *io.PipeReader
	cancel   context.CancelFunc
	conn     net.Conn
	complete bool
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.from.Read(p)
	d.complete = errors.Is(err, io.EOF)
	return n, err
}

func (d *download) Close() error {
	d.cancel()
	if !d.complete {
		reset(d.conn)
	}
	return d.pipe.Close()
}
