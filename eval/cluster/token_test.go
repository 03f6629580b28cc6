package cluster

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// moveHome makes the rest of a test that is not parallel another user's. It returns the path of that one's token.
func moveHome(t *testing.T, home string) string {
	for _, name := range configVariables {
		t.Setenv(name, home)
	}
	path, _ := defaultTokenPath()
	return path
}

const strangersToken = defaultTokenPrefix + secret + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

func TestTheDefaultTokenKeepsOtherUsersOut(t *testing.T) {
	problem, files := load(t, "mlp-tiny"), selfSigned(t)
	for name, security := range map[string]Link{"plain": {}, "with a certificate": {CertFile: files.CertFile, KeyFile: files.KeyFile}} {
		t.Run(name, func(t *testing.T) {
			moveHome(t, t.TempDir())
			server, link := listen(t, anyPort, security)
			link.CAFile = security.CertFile
			stop := serve(t, link, WorkerOptions{})
			succeed(t, agree(t.Context(), open(t, problem, link), gaussian(problem, 2, 1)))
			stop()

			path := moveHome(t, t.TempDir())
			turnedAway(t, link, "the server wants the token of the user who started it")
			if _, err := os.Stat(filepath.Dir(path)); err == nil {
				t.Error("a client has made a folder for a token")
			}
			// These two do not check the server, so it is the server that refuses them.
			for _, certificates := range [][]tls.Certificate{nil, {*cases.Must(identity(strangersToken))(t)}} {
				if conn, err := nats.Connect(link.URL, nats.Secure(&tls.Config{InsecureSkipVerify: true, Certificates: certificates})); err == nil {
					conn.Close()
					t.Errorf("a stranger with %d certificates gets in", len(certificates))
				}
			}

			link.Token = server.Link().Token // The owner may hand it on.
			serve(t, link, WorkerOptions{})
			succeed(t, agree(t.Context(), open(t, problem, link), gaussian(problem, 2, 1)))
		})
	}
}

func TestServersThatStartAtOnceShareOnePrivateToken(t *testing.T) {
	path := moveHome(t, t.TempDir())
	tokens := make([]string, 16)
	var starts sync.WaitGroup
	for i := range tokens {
		starts.Go(func() {
			var err error
			tokens[i], err = ensureDefaultToken()
			succeed(t, err)
		})
	}
	starts.Wait()
	want := strings.TrimSpace(string(cases.Must(os.ReadFile(path))(t)))
	for i, token := range tokens {
		if token != want {
			t.Errorf("server %d has another token than the file", i)
		}
	}
	if mode := cases.Must(os.Stat(path))(t).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file has the mode %v", mode)
	}
	if files := cases.Must(os.ReadDir(filepath.Dir(path)))(t); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestAnUnsafeTokenFileIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	for want, spoil := range map[string]func(path string) error{
		"is open to other users":  func(path string) error { return os.Chmod(path, 0o640) },
		"belongs to another user": func(path string) error { return os.Chown(path, os.Geteuid()+1, -1) },
		"holds no token":          func(path string) error { return os.WriteFile(path, []byte(secret), 0o600) },
		"is not a regular file":   func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
	} {
		t.Run(want, func(t *testing.T) {
			path := moveHome(t, t.TempDir())
			_, link := listen(t, anyPort, Link{})
			if err := spoil(path); err != nil {
				t.Skip(err) // Only root can give a file away.
			}
			_, err := Listen(anyPort, Link{})
			refused(t, err, path+" "+want, "delete it")
			turnedAway(t, link, path+" "+want)
		})
	}
}

func TestWithNoHomeFolderAServerNeedsAToken(t *testing.T) {
	moveHome(t, "")
	if _, err := Listen(anyPort, Link{}); !errors.Is(err, ErrNoToken) {
		t.Errorf("listening gives %v", err)
	}
	_, link := listen(t, anyPort, Link{Token: secret})
	open(t, load(t, "mlp-tiny"), link)
}

func TestClientsRefuseAnotherUsersServer(t *testing.T) {
	t.Parallel()
	cases.Must(ensureDefaultToken())(t)
	_, link := listen(t, anyPort, Link{Token: strangersToken})
	turnedAway(t, Link{URL: link.URL}, "the server has another token")
}

// impostor plays an open server that asks for a token, for one connection. It returns the first line that the client sends.
func impostor(t *testing.T, listener net.Listener) string {
	conn := cases.Must(listener.Accept())(t)
	defer func() { _ = conn.Close() }()
	cases.Must(io.WriteString(conn, `INFO {"auth_required":true,"max_payload":1024}`+"\r\n"))(t)
	line, _ := bufio.NewReader(conn).ReadString('\n') // A client may hang up instead.
	return line
}

func TestAnImpostorLearnsNothing(t *testing.T) {
	t.Parallel()
	server, link := listen(t, anyPort, Link{})
	e := cases.Must(New(t.Context(), load(t, "mlp-tiny"), link))(t)
	succeed(t, server.Close())
	listener := cases.Must(net.Listen("tcp", hostPort(link)))(t)
	defer func() { _ = listener.Close() }()
	if line := impostor(t, listener); line != "" {
		t.Errorf("a run goes on with whoever takes its server's port: %q", line)
	}
	refused(t, e.Close(), "the server is away")

	listener = cases.Must(net.Listen("tcp", anyPort))(t)
	defer func() { _ = listener.Close() }()
	for _, token := range []string{"", cases.Must(readDefaultToken())(t)} {
		var client sync.WaitGroup
		client.Go(func() { _, _ = Link{URL: listener.Addr().String(), Token: token}.connect() })
		if line := impostor(t, listener); strings.Contains(line, "auth_token") {
			t.Errorf("a client sends %q", line)
		}
		client.Wait()
	}
}

// A worker that has a token of another server's does not need to drop it.
func TestAWorkerGoesOnToAServerWithTheDefaultToken(t *testing.T) {
	t.Parallel()
	problem, d := load(t, "mlp-tiny"), new(diary)
	first, link := listen(t, anyPort, Link{Token: secret})
	serve(t, link, WorkerOptions{Log: d.log})
	await(t, "the worker to connect", func() bool { return d.has("connected") })
	succeed(t, first.Close())
	second, _ := listen(t, hostPort(link), Link{})
	succeed(t, agree(t.Context(), open(t, problem, second.Link()), gaussian(problem, 2, 1)))
}
