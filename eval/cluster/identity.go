package cluster

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
)

// The default token is never sent, since any user may listen on a port of loopback, and would get it from a waiting
// worker. It is the seed of a TLS key instead, and the server and the client each prove that they have that key.
// A certificate with this subject says that it holds such a key.
var identitySubject = pkix.Name{CommonName: "nograd default token"}

// identity returns the self-signed certificate of a token's key. Only its subject and its key are ever looked at.
func identity(token string) (*tls.Certificate, error) {
	seed := sha256.Sum256([]byte(token))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{Subject: identitySubject}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

var errOtherToken = errors.New("the server has another token: it is another user's, or was started with another home folder")

// checkPeer requires the other side's key to be that of own. The handshake then fails unless it has the private half.
func checkPeer(state tls.ConnectionState, own *tls.Certificate) error {
	peer := state.PeerCertificates
	if len(peer) == 0 || !bytes.Equal(peer[0].RawSubjectPublicKeyInfo, own.Leaf.RawSubjectPublicKeyInfo) {
		return errOtherToken
	}
	return nil
}

// demandIdentity makes a server admit only clients with the token. The config is nil if the server has no certificate of the user's.
func demandIdentity(config *tls.Config, token string) (*tls.Config, error) {
	own, err := identity(token)
	if err != nil {
		return nil, err
	}
	if config == nil {
		config = &tls.Config{Certificates: []tls.Certificate{*own}, MinVersion: tls.VersionTLS13}
	}
	config.ClientAuth = tls.RequireAnyClientCert
	config.ClientCAs = x509.NewCertPool() // This only tells clients which certificate to show.
	config.ClientCAs.AddCert(own.Leaf)
	config.VerifyConnection = func(state tls.ConnectionState) error { return checkPeer(state, own) }
	return config, nil
}

// identity reads the file for each handshake, so a worker follows a token that is made anew.
func (l Link) identity() (*tls.Certificate, error) {
	if isDefaultToken(l.Token) {
		return identity(l.Token)
	}
	token, err := readDefaultToken()
	if err != nil {
		return nil, &tokenError{err}
	}
	return identity(token)
}

// A tokenError is why a client has no default token for a server that wants one.
type tokenError struct{ cause error }

func (e *tokenError) Error() string {
	return fmt.Sprintf("the server wants the token of the user who started it: %v", e.cause)
}

// clientTLS shows the token's certificate to a server that asks for it. If pinned, it also trusts no server but one with the token.
func (l Link) clientTLS(pinned bool) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetClientCertificate: l.certificate}
	if pinned {
		config.InsecureSkipVerify = true // The key is checked, in place of an authority and a host name.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			own, err := l.identity()
			if err != nil {
				return err
			}
			return checkPeer(state, own)
		}
	}
	return config
}

func (l Link) certificate(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	wantsIdentity := slices.ContainsFunc(request.AcceptableCAs, func(name []byte) bool {
		return bytes.Contains(name, []byte(identitySubject.CommonName))
	})
	switch {
	case wantsIdentity:
		return l.identity()
	case l.CertFile == "":
		return new(tls.Certificate), nil
	}
	certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
	return &certificate, err
}

// showedIdentity reports whether a handshake has failed because the server's certificate is that of a default token.
func showedIdentity(err error) bool {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok && len(failure.UnverifiedCertificates) > 0 &&
		failure.UnverifiedCertificates[0].Subject.CommonName == identitySubject.CommonName
}
