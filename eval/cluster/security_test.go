package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// Every secret in these tests holds this.
const secret = "s3cret"

// turnedAway checks that both a run and a worker are refused, and tell no secret.
func turnedAway(t *testing.T, link Link, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	d := new(diary)
	workerErr := Serve(ctx, link, WorkerOptions{Log: d.log})
	_, runErr := New(ctx, load(t, "mlp-tiny"), link)
	refused(t, workerErr, want)
	refused(t, runErr, want)
	if d.log("%v %v %v %+v %#v", workerErr, runErr, link, &link, link); d.has(secret) {
		t.Errorf("a secret is in %q", d.text)
	}
}

func TestTokens(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{Token: secret})
	at := hostPort(link)
	for _, wrong := range []Link{
		{URL: link.URL}, {URL: link.URL, Token: secret + "!"},
		{URL: "nats://" + secret + "!@" + at}, {URL: "me:" + secret + "@" + at}, {URL: "nats://a:" + secret + "@" + at + ",nats://b:" + secret + "@" + at},
	} {
		turnedAway(t, wrong, at+": the server refuses the token")
	}
	turnedAway(t, Link{URL: "nats://me:" + secret + "%zz\n@" + at}, "not a URL")
	turnedAway(t, Link{URL: link.URL, CredentialsFile: filepath.Join(t.TempDir(), "absent.creds")}, "absent.creds")

	problem, d := load(t, "mlp-tiny"), new(diary)
	serve(t, Link{URL: "nats://" + secret + "@" + at}, WorkerOptions{Log: d.log})
	succeed(t, agree(t.Context(), open(t, problem, link), gaussian(problem, 2, 1)))
	if d.has(secret) || !d.has("connected to "+link.URL) {
		t.Errorf("the log is %q", d.text)
	}
}

func TestListenRefusals(t *testing.T) {
	t.Parallel()
	// Half a pair is refused too, so these could open no port even if the token were not missed.
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := Listen(address, Link{CertFile: "alone.pem"}); !errors.Is(err, ErrNoToken) {
			t.Errorf("listening on %s gives %v", address, err)
		}
	}
	_, link := listen(t, anyPort, Link{})
	for address, want := range map[string]string{"127.0.0.1": "expected HOST:PORT", hostPort(link): "cannot listen on " + hostPort(link)} {
		_, err := Listen(address, Link{})
		refused(t, err, want)
	}
}

func TestServerWithoutJetStream(t *testing.T) {
	t.Parallel()
	plain := &Server{nats: cases.Must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}))(t)}
	t.Cleanup(func() { succeed(t, plain.Close()) })
	if err := plain.start(); err != nil {
		t.Fatal(err)
	}
	_, err := New(t.Context(), load(t, "mlp-tiny"), plain.Link())
	refused(t, err, "no JetStream")
	d := new(diary)
	serve(t, plain.Link(), WorkerOptions{Log: d.log})
	await(t, "the worker to say what it lacks", func() bool { return d.has("JetStream") })
}

// selfSigned returns the files of a certificate for loopback that is its own authority.
func selfSigned(t *testing.T) Link {
	public, private, err := ed25519.GenerateKey(nil)
	succeed(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		succeed(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	certificate := write("CERTIFICATE", cases.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t))
	return Link{CAFile: certificate, CertFile: certificate, KeyFile: write("PRIVATE KEY", cases.Must(x509.MarshalPKCS8PrivateKey(private))(t))}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	problem, files := load(t, "mlp-tiny"), selfSigned(t)
	for _, mutual := range []bool{false, true} {
		t.Run(fmt.Sprint("mutual=", mutual), func(t *testing.T) {
			serverFiles, client := files, files
			if !mutual {
				serverFiles.CAFile, client.CertFile, client.KeyFile = "", "", ""
			}
			s, link := listen(t, anyPort, serverFiles)
			client.URL = strings.Replace(link.URL, "nats:", "tls:", 1)
			serve(t, client, WorkerOptions{})
			succeed(t, agree(t.Context(), open(t, problem, client), gaussian(problem, 2, 1)))
			succeed(t, agree(t.Context(), open(t, problem, s.Link()), gaussian(problem, 2, 1)))

			turnedAway(t, Link{URL: link.URL, CAFile: selfSigned(t).CAFile}, "certificate")
			turnedAway(t, Link{URL: link.URL, CertFile: files.CertFile}, "both a certificate and its key")
			if mutual {
				turnedAway(t, Link{URL: link.URL, CAFile: files.CAFile}, link.URL)
			}
		})
	}
	_, plain := listen(t, anyPort, Link{Token: secret})
	turnedAway(t, Link{URL: plain.URL, CAFile: files.CAFile}, "secure connection not available")
}
