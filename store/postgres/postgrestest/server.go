// Package postgrestest runs a real, throwaway PostgreSQL for tests and benchmarks.
package postgrestest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing is returned where PostgreSQL is not installed.
var ErrMissing = errors.New("PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql")

const superuser = "postgres"

// Options configure a [Server].
type Options struct {
	// Fsync makes commits wait for the disk, as in production. Without it they still outlast a Kill.
	Fsync bool
	// Settings are more of postgresql.conf, each as name=value.
	Settings []string
}

// A Server listens on a free port of 127.0.0.1, and asks every role for its password.
// It ends with the process that started it.
type Server struct {
	options  Options
	bin, dir string
	port     int
	password string
	running  *process // nil while it is down
}

// Start makes a new cluster and starts its server.
func Start(options Options) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "tacho-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, bin: bin, dir: dir, password: rand.Text()}
	if err := s.create(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func findPrograms() (dir string, err error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // fails only for a bad pattern
	if len(debian) == 0 {
		return "", ErrMissing
	}
	return filepath.Dir(debian[len(debian)-1]), nil
}

func (s *Server) create() error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if err := handOver(s.dir, passwordFile); err != nil {
		return err
	}
	initdb := s.command("initdb", "--pgdata=data", "--username="+superuser, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok {
		s.port = address.Port
	}
	if err := listener.Close(); err != nil {
		return err
	}
	return s.Restart()
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program(program), args...)
	cmd.Dir = s.dir
	confine(cmd)
	return cmd
}

// Program returns the path of one of the server's programs, such as psql or pg_dump.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// Address is the server's host and port.
func (s *Server) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// PID is that of the running server's first process, which is the parent of its others.
func (s *Server) PID() int { return s.running.pid }

// Restart starts a server that is down, on the same port, and waits until it takes queries.
func (s *Server) Restart() error {
	if s.running != nil {
		return nil
	}
	// Until the last of a killed server's processes has gone, a new one refuses to start.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if s.running == nil || s.running.ended() {
			if err := s.launch(); err != nil {
				return err
			}
		}
		if Exec(s.url(superuser, s.password, "postgres"), "SELECT") == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // it only adds to the error
	return fmt.Errorf("PostgreSQL did not start:\n%s", log)
}

func (s *Server) launch() error {
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", ""}
	// Shared memory in files goes with the folder, even after a kill.
	settings := []string{"fsync=" + strconv.FormatBool(s.options.Fsync), "dynamic_shared_memory_type=mmap"}
	for _, setting := range append(settings, s.options.Settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	cmd := s.command("postgres", args...)
	cmd.Stderr = log
	s.running, err = startProcess(cmd)
	return errors.Join(err, log.Close())
}

// Kill ends all of the server's processes as kill -9 does.
func (s *Server) Kill() {
	if s.running != nil {
		s.running.kill()
		s.running = nil
	}
}

// Close ends the server and deletes its data.
func (s *Server) Close() error {
	if s.running != nil {
		s.running.quit()
		s.running = nil
	}
	return os.RemoveAll(s.dir)
}

func (s *Server) url(role, password, database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(role, password), Host: s.Address(), Path: database}
	return u.String()
}

func newName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

// A Database is an empty one, with an owner of its own.
type Database struct {
	Name string
	// URL logs in as the owner, who is no superuser. AdminURL logs in as one.
	URL, AdminURL string
	// Password is the one in URL.
	Password string

	server *Server
}

// NewDatabase may be called by several goroutines at once.
func (s *Server) NewDatabase() (*Database, error) {
	d := &Database{Name: newName("fleet_"), Password: rand.Text(), server: s}
	d.URL = s.url(d.Name, d.Password, d.Name)
	d.AdminURL = s.url(superuser, s.password, d.Name)
	return d, Exec(s.url(superuser, s.password, "postgres"),
		createRole(d.Name, d.Password), fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", d.Name))
}

func createRole(name, password string) string {
	return fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, strings.ReplaceAll(password, "'", "''"))
}

// NewRole returns the URL of a new role. Each of its grants is what stands between GRANT and TO,
// such as "pg_read_all_data".
func (d *Database) NewRole(password string, grants ...string) (string, error) {
	name := newName("role_")
	statements := []string{createRole(name, password)}
	for _, grant := range grants {
		statements = append(statements, "GRANT "+grant+" TO "+name)
	}
	return d.server.url(name, password, d.Name), Exec(d.AdminURL, statements...)
}

// Exec runs statements in turn, on a connection of their own.
func Exec(url string, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
	}
	return conn.Close(ctx)
}
