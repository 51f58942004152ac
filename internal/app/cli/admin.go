package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/server"
	"github.com/onceward/onceward/internal/wire"
)

const adminHelp = `On the server's machine, run this in the server's folder, with the same --config or
--data if it has one: the address and token are found there. From elsewhere, pass
--admin-url, and --token-file or ONCEWARD_ADMIN_TOKEN.`

// adminFlags gives a command the flags that find a server. The result makes its client.
func adminFlags(command *cobra.Command) func() (*adminapi.Client, error) {
	load, dial := configFlagsWith(command, config.LoadForCommand, "data"), adminDialFlags(command)
	return func() (*adminapi.Client, error) {
		cfg, err := load()
		if err != nil {
			return nil, err
		}
		return dial(cfg)
	}
}

// adminDialFlags is adminFlags for a command that loads the configuration itself.
func adminDialFlags(command *cobra.Command) func(*config.Config) (*adminapi.Client, error) {
	flags := command.Flags()
	address := flags.String("admin-url", "", "`URL` of the admin listener (default: ONCEWARD_ADMIN_URL, or the one in the data folder)")
	tokenFile := flags.String("token-file", "", "`FILE` with the admin token (default: ONCEWARD_ADMIN_TOKEN, the configuration, or the data folder)")
	certFile := flags.String("client-cert", "", "PEM `FILE` with a certificate and its key, for a listener that demands one")
	return func(cfg *config.Config) (client *adminapi.Client, err error) {
		client = &adminapi.Client{}
		client.URL, err = findAdminURL(cmp.Or(*address, os.Getenv("ONCEWARD_ADMIN_URL")), cfg)
		if err != nil {
			return nil, err
		}
		client.Token, err = findAdminToken(*tokenFile, cfg)
		if err != nil {
			return nil, err
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		client.HTTP = &http.Client{Transport: transport}
		transport.TLSClientConfig, err = adminTLS(*certFile, cfg)
		return client, err
	}
}

func findAdminURL(given string, cfg *config.Config) (*url.URL, error) {
	if given == "" {
		given, _ = config.ReadLine(filepath.Join(string(cfg.Data), server.AdminURLFile)) // Without it, the configuration says.
	}
	if given == "" {
		host, port, _ := net.SplitHostPort(cfg.Admin.Listen)
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		scheme := "http"
		if cfg.Admin.TLS.CertificateFile != "" {
			scheme = "https"
		}
		return &url.URL{Scheme: scheme, Host: net.JoinHostPort(host, port)}, nil
	}
	address, err := url.Parse(strings.TrimSpace(given))
	if err != nil || !wire.IsHTTP(address) {
		return nil, usagef("the admin URL must look like http://127.0.0.1:8081")
	}
	return address, nil
}

func findAdminToken(file string, cfg *config.Config) (string, error) {
	if file != "" {
		return config.ReadLine(file)
	}
	if cfg.Admin.Token != "" {
		return cfg.Admin.Token, nil
	}
	token, err := config.ReadLine(filepath.Join(string(cfg.Data), server.AdminTokenFile))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("no admin token under %s\n%s", cfg.Data, adminHelp)
	}
	return token, err
}

// adminTLS trusts the configuration's own certificate, if it has one, in place
// of the system's authorities. The local address is seldom a name in it.
func adminTLS(clientFile string, cfg *config.Config) (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if clientFile != "" {
		certificate, err := tls.LoadX509KeyPair(clientFile, clientFile)
		if err != nil {
			return nil, fmt.Errorf("--client-cert: %w", err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	if cfg.Admin.TLS.CertificateFile == "" {
		return secure, nil
	}
	leaf, err := readLeaf(string(cfg.Admin.TLS.CertificateFile))
	if err != nil {
		return nil, cfg.Invalid("admin.tls.certificate_file", "%w", err)
	}
	secure.RootCAs = x509.NewCertPool()
	secure.RootCAs.AddCert(leaf)
	if len(leaf.DNSNames) > 0 {
		secure.ServerName = strings.Replace(leaf.DNSNames[0], "*", "admin", 1)
	} else if len(leaf.IPAddresses) > 0 {
		secure.ServerName = leaf.IPAddresses[0].String()
	}
	return secure, nil
}

func readLeaf(path string) (*x509.Certificate, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, errors.New("holds no PEM certificate")
}
