package weekly

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"tacho/internal/contain"
	"tacho/report"
	"tacho/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const dayAndHour = "2006-01-02T15"

// A machine has a database and a clock, and gets a report each day at 08:00.
type machine struct {
	db   string
	now  time.Time
	sent []string // each report's period
}

func newMachine(t *testing.T) *machine {
	m := &machine{db: filepath.Join(t.TempDir(), "tacho.db")}
	must(store.Create(t.Context(), m.db)).Close()
	return m
}

// start is a new process's scheduler.
func (m *machine) start() *Scheduler {
	log := slog.New(slog.DiscardHandler)
	return &Scheduler{
		Name: "test",
		Deliver: func(_ context.Context, r *report.Report) error {
			m.sent = append(m.sent, r.Period.From.UTC().Format(dayAndHour)+" "+r.Period.To.UTC().Format(dayAndHour))
			return nil
		},
		Schedule: must(cron.ParseStandard("CRON_TZ=UTC 0 8 * * *")),
		DB:       m.db,
		Log:      log,
		now:      func() time.Time { return m.now },
		guard:    contain.NewGuard(log, "a test"),
	}
}

func (m *machine) stepAt(ctx context.Context, s *Scheduler, clock string) {
	m.now = must(time.Parse(dayAndHour, clock))
	s.step(ctx)
}

func (m *machine) expect(t *testing.T, periods ...string) {
	t.Helper()
	if !slices.Equal(m.sent, periods) {
		t.Errorf("sent %q, want %q", m.sent, periods)
	}
}

const (
	firstDay  = "2026-03-01T08 2026-03-02T08"
	secondDay = "2026-03-02T08 2026-03-03T08"
)

func TestAWrongClockHasNoLastingEffect(t *testing.T) {
	for name, c := range map[string]struct {
		clock string
		want  []string
	}{
		"right": {
			clock: "2026-03-01T12 2026-03-02T09 2026-03-02T10 2026-03-03T09",
			want:  []string{firstDay, secondDay},
		},
		"a year ahead for a while": {
			clock: "2026-03-01T12 2027-03-01T12 2026-03-02T12 2026-03-03T09",
			want:  []string{"2026-03-01T08 2027-03-01T08", secondDay},
		},
		"a year behind for a while": {
			clock: "2026-03-01T12 2026-03-02T09 2025-03-02T10 2025-03-02T11 2026-03-02T12 2026-03-03T09",
			want:  []string{firstDay, secondDay},
		},
		"set back across a report": {
			clock: "2026-03-01T12 2026-03-02T09 2026-03-02T07 2026-03-02T09 2026-03-03T09",
			want:  []string{firstDay, secondDay},
		},
		"1970 while a report comes due": {
			clock: "2026-03-01T12 1970-01-01T00 1970-01-03T00 2026-03-02T09",
			want:  []string{firstDay},
		},
		"first start in 1970": {
			clock: "1970-01-01T00 2026-03-01T12 2026-03-02T09",
			want:  []string{firstDay},
		},
		"first start a year ahead": {
			clock: "2027-03-01T12 2026-03-01T12 2026-03-02T09 2026-03-03T09",
			want:  []string{firstDay, secondDay},
		},
		"first start a year behind": {
			clock: "2025-03-01T12 2026-03-01T12 2026-03-02T09",
			want:  []string{"2025-03-01T08 2026-03-01T08", firstDay},
		},
	} {
		for mode, restarts := range map[string]bool{"running": false, "restarted": true} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				m := newMachine(t)
				s := m.start()
				for clock := range strings.FieldsSeq(c.clock) {
					if restarts {
						s = m.start()
					}
					m.stepAt(t.Context(), s, clock)
				}
				m.expect(t, c.want...)
			})
		}
	}
}

// A counted schedule knows how often it was asked.
type counted struct {
	cron.Schedule
	calls int
}

func (c *counted) Next(t time.Time) time.Time {
	c.calls++
	return c.Schedule.Next(t)
}

func TestLatestDueFindsWhatAWalkWouldWithoutWalking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now := time.Date(2026, 3, 30, 9, 30, 30, 0, time.UTC)
	for _, spec := range []string{"*/7 * * * *", "0 8 * * mon", "* 3 1 * *", "0 0 29 2 *", "@every 97m"} {
		schedule := must(cron.ParseStandard(spec))
		for range 20 {
			last := now.Add(-time.Duration(random.Int64N(int64(70*24*time.Hour)) >> random.IntN(12)))
			want := last
			for next := schedule.Next(want); !next.After(now); next = schedule.Next(want) {
				want = next
			}
			if got := latestDue(schedule, last, now); !got.Equal(want) {
				t.Errorf("%q since %v: %v, want %v", spec, last, got, want)
			}
		}
	}
	minutely := &counted{Schedule: must(cron.ParseStandard("* * * * *"))}
	if got := latestDue(minutely, time.Unix(0, 0), now); !got.Equal(now.Truncate(time.Minute)) || minutely.calls > 10 {
		t.Errorf("since 1970: %v, after %d calls", got, minutely.calls)
	}
}

func TestAHandoverNeitherRepeatsNorDropsAReport(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no handover")
	}
	for name, c := range map[string]struct{ arrives, locked bool }{
		"the old one's delivery arrives":          {arrives: true},
		"it arrives while the database is locked": {arrives: true, locked: true},
		"it fails": {},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			old, successor := m.start(), m.start()
			m.stepAt(t.Context(), old, "2026-03-01T12")
			if c.locked {
				db := must(sql.Open("sqlite", m.db))
				defer db.Close()
				tx := must(db.Begin())
				defer tx.Rollback()
				must(tx.Exec("INSERT INTO meta VALUES ('lock', 1)"))
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			arrive := old.Deliver
			old.Deliver = func(ctx context.Context, r *report.Report) error {
				successor.step(t.Context())
				m.expect(t)
				cancel()
				if !c.arrives {
					return errors.New("refused")
				}
				return errors.Join(arrive(ctx, r), ctx.Err())
			}
			m.stepAt(ctx, old, "2026-03-02T09")
			successor.step(t.Context())
			m.expect(t, firstDay)
			m.stepAt(t.Context(), successor, "2026-03-03T09")
			m.expect(t, firstDay, secondDay)
		})
	}
}

func TestAPanicCostsOneReport(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	deliver := s.Deliver
	s.Deliver = func(context.Context, *report.Report) error { panic("broken") }
	m.stepAt(t.Context(), s, "2026-03-01T12")
	m.stepAt(t.Context(), s, "2026-03-02T09")
	s.Deliver = deliver
	m.stepAt(t.Context(), s, "2026-03-03T09")
	m.expect(t, secondDay)
}

func TestAMovedDatabaseIsLeftForTheWriterToReplace(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	m.stepAt(t.Context(), s, "2026-03-01T12")
	os.Rename(m.db, m.db+".moved")
	m.stepAt(t.Context(), s, "2026-03-02T09")
	if _, err := os.Stat(m.db); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("it made a database: %v", err)
	}
	must(store.Create(t.Context(), m.db)).Close()
	s.step(t.Context())
	m.expect(t, firstDay)
}

func TestAHungDeliveryDoesNotHoldUpTheExit(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	s.Schedule = cron.Every(time.Second)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Deliver = func(context.Context, *report.Report) error {
		cancel()
		<-t.Context().Done()
		return errors.New("the test is over")
	}
	s.Run(ctx)
}
