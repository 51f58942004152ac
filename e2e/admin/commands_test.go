package admin_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// run runs a command in the server's folder.
func (s *shop) run(exitCode int, args ...string) harness.Result {
	s.t.Helper()
	result := harness.Run(s.t, harness.Command(s.t, s.Dir, args...))
	if result.ExitCode != exitCode {
		s.t.Fatalf("onceward %q: %+v, want the exit code %d", args, result, exitCode)
	}
	return result
}

func TestEventCommands(t *testing.T) {
	s := openShop(t)
	first, _ := s.deadLetter("A"), s.deadLetter("B")
	s.notify("C", 1, strings.Repeat("x", 32))

	contains(t, s.run(0, "status").Stdout, "Urgent: 2 dead letters", "then redeliver", "1 notice refused")
	contains(t, s.run(0, "events", "--state", "dead").Stdout, first.ID, "10.00 CNY")
	contains(t, s.run(0, "events", "find", "A").Stdout, first.ID)
	contains(t, s.run(1, "events", "find", "Z").Stderr, `no events match "Z"`)
	contains(t, s.run(0, "events", "show", first.ID).Stdout, "received", "failed", "locked", "out_trade_no")
	contains(t, s.run(0, "events", "refused").Stdout, "wechat", "signature")

	page := parse[adminapi.Page[adminapi.Event]](t, s.run(0, "events", "list", "--limit", "1", "--json").Stdout)
	equal(t, "the latest order", page.Items[0].Order, "B")
	contains(t, s.run(0, "events", "list", "--cursor", page.Next).Stdout, first.ID)

	s.run(0, "events", "redeliver", first.ID)
	s.awaitEvent("A", "delivered")
	contains(t, s.run(0, "events", "redeliver", "--state", "dead", "--from", "2020-01-01T00:00:00Z").Stdout, "1 queued")
	s.awaitEvent("B", "delivered")

	conflict := s.pay("A", 1, "conflict")
	s.run(0, "events", "settle", conflict.ID, "--dismiss")
	s.awaitEvent("A", "dismissed")
}

func TestKeyAndUploadCommands(t *testing.T) {
	s := openShop(t)
	happened, didNot := s.keyInDoubt("happened"), s.keyInDoubt("did-not")
	contains(t, s.run(0, "keys", "list", "--state", "unknown").Stdout, happened.ID, "POST /flaky")

	s.WriteFile("reply.json", "{\"ok\":true}\r\n")
	s.run(0, "keys", "resolve", happened.ID, "--status", "201", "--header", "Content-Type: application/json", "--body-file", "reply.json")
	equal(t, "the replay", s.charge("/flaky", "happened").body, "{\"ok\":true}\r\n")
	contains(t, s.run(0, "keys", "find", "happened", "--scope", "ada").Stdout, happened.ID, "done")
	contains(t, s.run(0, "keys", "show", happened.ID).Stdout, "Content-Type: application/json", `{"ok":true}`)
	contains(t, s.run(1, "keys", "release", happened.ID).Stderr, "wrong-state")

	contains(t, s.run(0, "keys", "release", didNot.ID).Stderr, "could still take effect")
	equal(t, "the retry's status", s.charge("/flaky", "did-not").status, http.StatusCreated)

	id := s.startUpload("报告.pdf", 10, "12345")
	contains(t, s.run(0, "uploads").Stdout, id, "报告.pdf", "uploading")
	equal(t, "the action", parse[adminapi.Done](t, s.run(0, "uploads", "cancel", id, "--json").Stdout).Action, "cancel")
	contains(t, s.run(0, "uploads", "show", id).Stdout, "cleaned")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	s := openShop(t)
	const name = "a\x1b[2J\u009b31m\r\nforged\u202egpj.exe"
	id := s.startUpload(name, 10, "")
	for _, args := range [][]string{{"uploads"}, {"uploads", "show", id}, {"uploads", "--json"}} {
		printed := s.run(0, args...).Stdout
		contains(t, printed, "forged")
		if strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q printed %q", args, printed)
		}
	}
	contains(t, s.run(0, "uploads", "show", id).Stdout, `\r\nforged\u202e`)
	equal(t, "the name in JSON", parse[adminapi.Upload](t, s.run(0, "uploads", "show", id, "--json").Stdout).Metadata["filename"], name)
}

func TestCommandsFindTheServerOrSayHow(t *testing.T) {
	s := openShop(t)
	elsewhere := &shop{Server: &harness.Server{Dir: t.TempDir()}, t: t}
	elsewhere.run(0, "keys", "--data", s.Data)
	elsewhere.run(0, "keys", "--config", filepath.Join(s.Dir, "onceward.toml"), "--data", s.Data)
	contains(t, elsewhere.run(1, "keys", "--admin-url", s.AdminURL).Stderr, "no admin token", "--token-file")

	s.WriteFile("saved", "\ufeff"+s.token+" \r\n")
	elsewhere.run(0, "keys", "--admin-url", s.AdminURL, "--token-file", filepath.Join(s.Dir, "saved"))
	command := harness.Command(t, elsewhere.Dir, "keys")
	command.Env = append(command.Env, "ONCEWARD_ADMIN_URL="+s.AdminURL, "ONCEWARD_ADMIN_TOKEN=not-the-admin-token")
	contains(t, harness.Run(t, command).Stderr, "unauthorized")

	for _, misuse := range [][]string{
		{"events", "lost"}, {"events", "--state", "lost"}, {"events", "redeliver"}, {"events", "redeliver", "evt_1", "--state", "dead"},
		{"events", "settle", "evt_1"}, {"keys", "resolve", "1"}, {"keys", "--admin-url", "8081"}, {"uploads", "--limit", "0"},
		{"events", "--from", "yesterday"},
	} {
		s.run(2, misuse...)
	}
	s.Stop()
	contains(t, s.run(1, "keys").Stderr, "did not answer")
}

func TestCommandsTrustTheConfiguredCertificate(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	s := &shop{Server: harness.NewServer(t, harness.Options{}), t: t}
	s.WriteFile("admin.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	s.WriteFile("onceward.toml", fmt.Sprintf("listen = %q\n[admin]\nlisten = %q\ntls = { certificate_file = 'admin.pem', key_file = 'admin.pem' }\n",
		strings.TrimPrefix(s.URL, "http://"), strings.TrimPrefix(s.AdminURL, "http://")))
	s.Process = testenv.Start(t, harness.Command(t, s.Dir, "serve", "--config", "onceward.toml"))
	s.AwaitLog("Open the console at https://")

	s.run(0, "keys", "--config", "onceward.toml")
	contains(t, s.run(1, "keys").Stderr, "certificate")
}

func TestCommandsNeedNoneOfTheServersOtherSecrets(t *testing.T) {
	s := openShop(t)
	s.WriteFile("secrets.toml", s.Options.Config+`
[admin.tokens.support]
token = "${NOT_SET_IN_THIS_SHELL}"
role = "viewer"
[[alerts]]
url = "${file:unreadable}"
format = "json"
`)
	contains(t, s.run(0, "events", "--config", "secrets.toml").Stdout, "STATE")
	contains(t, s.run(1, "check", "--config", "secrets.toml").Stderr, "NOT_SET_IN_THIS_SHELL")
}
