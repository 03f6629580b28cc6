package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Link says how to reach a NATS server that has JetStream.
type Link struct {
	URL string // such as nats://host:4222; several are separated by commas

	// Token is the server's. For a server that [Listen] has started with none, its user may leave this empty too.
	Token string

	CredentialsFile string // a NATS .creds file

	// TLS: the authority that signed the other side's certificate, and this side's certificate and key.
	CAFile, CertFile, KeyFile string

	embedded nats.InProcessConnProvider
	server   *Server // if it is within this process
}

// userInfo goes to the last @, since a password may hold any character.
var userInfo = regexp.MustCompile(`(?s)^(\w+://)?.*@`)

// String returns the server's address, with no secret.
func (l Link) String() string { return userInfo.ReplaceAllString(l.URL, "$1") }

// GoString keeps the secrets from %#v too.
func (l Link) GoString() string { return l.String() }

// session is a connection that outlives restarts of its server.
type session struct {
	conn *nats.Conn
	js   jetstream.JetStream
}

// errUnreachable is the one failure to connect that waiting can mend.
var errUnreachable = errors.New("no server answers")

// connect learns from a first handshake whether the server has a default token. If so, the
// session never goes on with a server that lacks that token, whoever takes the port later.
func (l Link) connect(more ...nats.Option) (session, error) {
	switch {
	case strings.Trim(l.URL, ", \t\r\n/") == "": // The client would take that for its default.
		return session{}, errors.New("the cluster's URL is empty; expected one such as nats://host:4222")
	case (l.CertFile == "") != (l.KeyFile == ""):
		return session{}, errHalfAPair
	}
	pinned := isDefaultToken(l.Token) && l.CAFile == "" && l.server == nil
	conn, err := nats.Connect(l.URL, append(l.options(pinned), more...)...)
	if l.canPin(err) {
		conn, err = nats.Connect(l.URL, append(l.options(true), more...)...)
	}
	if err != nil {
		return session{}, fmt.Errorf("%v: %w", l, explain(err))
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		conn.Close()
	}
	return session{conn, js}, err
}

// canPin reports whether the default token may mend a failed handshake. It never overrides an authority that the user has named.
func (l Link) canPin(err error) bool { return l.CAFile == "" && showedIdentity(err) }

func (l Link) options(pinned bool) []nats.Option {
	options := []nats.Option{
		nats.Name("nograd"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(nats.DefaultReconnectJitter, nats.DefaultReconnectJitter), // With TLS it would be a second.
		nats.PingInterval(20 * time.Second),                                            // to notice a machine that has gone without closing its connections
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),              // The default one prints.
	}
	if l.embedded != nil {
		options = append(options, nats.InProcessServer(l.embedded))
	}
	if l.Token != "" && !isDefaultToken(l.Token) {
		options = append(options, nats.Token(l.Token))
	}
	if l.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(l.CredentialsFile))
	}
	if pinned || l.CAFile != "" || l.CertFile != "" || strings.HasPrefix(l.URL, "tls://") {
		options = append(options, nats.Secure(l.clientTLS(pinned)))
	}
	if l.CAFile != "" {
		options = append(options, nats.RootCAs(l.CAFile))
	}
	if l.CertFile != "" { // This checks the files before any server answers.
		options = append(options, nats.ClientCert(l.CertFile, l.KeyFile))
	}
	return options
}

// explain puts a failure to connect in the user's terms.
func explain(err error) error {
	if token, ok := errors.AsType[*tokenError](err); ok {
		return token
	}
	if address, ok := errors.AsType[*net.AddrError](err); ok {
		return fmt.Errorf("%s; expected a URL such as nats://host:4222", address.Err)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("%w (%s)", errUnreachable, lookup.Err) // A name may appear when its machine starts.
	}
	dial, isDial := errors.AsType[*net.OpError](err)
	_, isURL := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, errOtherToken):
		return errOtherToken
	case isDial && dial.Op != "remote error", errors.Is(err, nats.ErrNoServers), errors.Is(err, io.EOF):
		return errUnreachable
	case isURL: // It quotes the URL, secrets and all.
		return errors.New("not a URL; expected one such as nats://host:4222")
	case errors.Is(err, nats.ErrAuthorization):
		return errors.New("the server refuses the token or credentials")
	}
	return err
}

var errHalfAPair = errors.New("TLS needs both a certificate and its key")

const requestTimeout = 5 * time.Second

// transient reports whether an error may come from a server that is away, or has forgotten what it was given.
func transient(err error) bool {
	for _, e := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, nats.ErrDisconnected,
		jetstream.ErrNoStreamResponse, jetstream.ErrStreamNotFound, jetstream.ErrBucketNotFound, jetstream.ErrConsumerNotFound,
		jetstream.ErrJetStreamNotEnabled, jetstream.ErrServerShutdown,
	} {
		if errors.Is(err, e) {
			return true
		}
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == 10008 // JetStream is temporarily unavailable.
}

// pause waits, unless the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queue returns the stream of tasks and its consumer, which all runs and workers share, and makes them if need be.
func (s session) queue(ctx context.Context) (jetstream.Stream, jetstream.Consumer, error) {
	stream, err := s.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{taskPrefix + ">"},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, MaxAge: time.Hour,
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // An administrator may have given it replicas.
		stream, err = s.js.Stream(ctx, streamName)
	}
	if err != nil {
		return nil, nil, err
	}
	consumer, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: consumerName, AckWait: ackWait, MaxAckPending: -1, MaxWaiting: 1 << 16,
	})
	return stream, consumer, err
}
