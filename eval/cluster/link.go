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

	Token           string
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

func (l Link) connect() (session, error) {
	options := []nats.Option{
		nats.Name("nograd"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(20 * time.Second),                               // to notice a machine that has gone without closing its connections
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // The default one prints.
	}
	switch {
	case strings.Trim(l.URL, ", \t\r\n/") == "": // The client would take that for its default.
		return session{}, errors.New("the cluster's URL is empty; expected one such as nats://host:4222")
	case (l.CertFile == "") != (l.KeyFile == ""):
		return session{}, errHalfAPair
	case l.embedded != nil:
		options = append(options, nats.InProcessServer(l.embedded))
	}
	if l.Token != "" {
		options = append(options, nats.Token(l.Token))
	}
	if l.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(l.CredentialsFile))
	}
	if l.CAFile != "" {
		options = append(options, nats.RootCAs(l.CAFile))
	}
	if l.CertFile != "" {
		options = append(options, nats.ClientCert(l.CertFile, l.KeyFile))
	}
	conn, err := nats.Connect(l.URL, options...)
	if address, ok := errors.AsType[*net.AddrError](err); ok {
		err = fmt.Errorf("%s; expected a URL such as nats://host:4222", address.Err)
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = fmt.Errorf("%w (%s)", errUnreachable, lookup.Err) // A name may appear when its machine starts.
	} else if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op != "remote error" || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) {
		err = errUnreachable
	} else if _, ok := errors.AsType[*url.Error](err); ok { // It quotes the URL, secrets and all.
		err = errors.New("not a URL; expected one such as nats://host:4222")
	} else if errors.Is(err, nats.ErrAuthorization) {
		err = errors.New("the server refuses the token or credentials")
	}
	if err != nil {
		return session{}, fmt.Errorf("%v: %w", l, err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		conn.Close()
	}
	return session{conn, js}, err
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
