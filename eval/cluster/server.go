package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// ErrNoToken is why [Listen] refuses to start a server that anyone could join.
var ErrNoToken = errors.New("the server needs a token")

// A Server is a NATS server within this process.
type Server struct {
	nats  *server.Server
	token string
	store string
	log   serverLog
}

// Listen starts a server at host:port; port 0 takes a free one. Of the link it
// uses the token and the TLS files: with a certificate it speaks TLS, and with an
// authority too it demands one of its clients.
//
// Any address but loopback needs a token. On loopback, a server with no token and no
// authority takes the user's default token, which it makes if need be. That lies in
// nograd/token under [os.UserConfigDir], where [New] and [Serve] find it.
func Listen(address string, security Link) (*Server, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %q: expected HOST:PORT: %w", address, err)
	case !at.IP.IsLoopback() && security.Token == "":
		return nil, fmt.Errorf("cannot listen on %s: %w beyond loopback", address, ErrNoToken)
	case (security.CertFile == "") != (security.KeyFile == ""), security.CAFile != "" && security.CertFile == "":
		return nil, errHalfAPair
	}
	if security.Token == "" && security.CAFile == "" {
		if security.Token, err = ensureDefaultToken(); err != nil {
			return nil, fmt.Errorf("cannot listen on %s: %w, and cannot use the default one: %w", address, ErrNoToken, err)
		}
	}
	options := &server.Options{Port: at.Port, JetStream: true, DisableJetStreamBanner: true, NoSigs: true, WriteDeadline: partTimeout}
	if at.IP != nil {
		options.Host = at.IP.String()
	}
	if at.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if err := secure(options, security); err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	if options.StoreDir, err = os.MkdirTemp("", "nograd-server-"); err != nil {
		return nil, fmt.Errorf("the server needs a temporary folder: %w; set TMPDIR to one", err)
	}
	s := &Server{token: security.Token, store: options.StoreDir}
	if s.nats, err = server.NewServer(options); err == nil {
		err = s.start()
	}
	if err != nil {
		_ = s.Close() // The first error is the cause.
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	return s, nil
}

// secure sets what a server demands of its clients.
func secure(options *server.Options, security Link) (err error) {
	if security.CertFile != "" {
		options.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{
			CertFile: security.CertFile, KeyFile: security.KeyFile, CaFile: security.CAFile, Verify: security.CAFile != "",
		})
	}
	switch {
	case err != nil:
	case !isDefaultToken(security.Token):
		options.Authorization = security.Token
	case security.CAFile != "": // A client can show only one certificate.
		err = errors.New("the default token cannot be used with an authority for clients; expected a token of your own")
	default:
		options.TLSConfig, err = demandIdentity(options.TLSConfig, security.Token)
	}
	return err
}

func (s *Server) start() error {
	s.nats.SetLogger(&s.log, false, false)
	s.nats.Start()
	for range 3000 {
		if s.nats.ReadyForConnections(10 * time.Millisecond) {
			return nil
		}
		if cause := s.log.fatal.Load(); cause != nil {
			return errors.New(*cause)
		}
	}
	return errors.New("the server did not start")
}

// serverLog keeps the first reason for which the server gives up, and the first for which it
// cannot store. Clients are not always told of those, and its other errors may be a stranger's doing.
type serverLog struct{ fatal, storage atomic.Pointer[string] }

var storageTrouble = regexp.MustCompile(`(?i)critical write error|failed to store|out of (space|(\w+ )?resources)|resource limits exceeded`)

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (l *serverLog) Errorf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); strings.HasPrefix(line, "JetStream") || strings.HasPrefix(line, "Filestore") {
		if storageTrouble.MatchString(line) {
			l.storage.CompareAndSwap(nil, &line)
		}
	}
}

func (l *serverLog) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*serverLog) Noticef(string, ...any)             {}
func (*serverLog) Debugf(string, ...any)              {}
func (*serverLog) Tracef(string, ...any)              {}

// trouble returns why the server can no longer store, or nil. A nil server has none.
func (s *Server) trouble() error {
	if s == nil || s.log.storage.Load() == nil {
		return nil
	}
	return fmt.Errorf("the server cannot keep its data in %s: %s; make room there, or set TMPDIR to a folder that has it", s.store, *s.log.storage.Load())
}

// Link returns a link for use within this process. Its URL and its token are those for workers elsewhere.
func (s *Server) Link() Link {
	return Link{URL: "nats://" + s.nats.Addr().String(), Token: s.token, embedded: s.nats, server: s}
}

// Close stops the server, and removes its files.
func (s *Server) Close() error {
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	return os.RemoveAll(s.store)
}
