package language

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// sources returns the module's Go files, but for tests, by their paths from its root.
func sources(t *testing.T) map[string]string {
	t.Helper()
	root, all := os.DirFS("../../../.."), map[string]string{}
	for _, folder := range []string{"event", "idem", "inbox", "internal", "paymentcheck", "retry", "store", "upload"} {
		err := fs.WalkDir(root, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(root, path)
			all[path] = string(source)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

const literal = "(\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`)"

// shownMessages finds, by folder, the formats whose messages the console shows.
var shownMessages = map[string]*regexp.Regexp{
	"inbox/":              regexp.MustCompile(`(?:\bRefuse\([\w.]+, |\brefuse\(|\.Fail\(|\bUntrusted\(|\bHold(?::| =) )` + literal),
	"paymentcheck/":       regexp.MustCompile(`(?:\binvalid\(|\b(?:Note|HoldAsOne)\b[^\n"]*?(?:= |: |Sprintf\())` + literal),
	"internal/app/admin/": regexp.MustCompile(`\bbadRequest\(` + literal),
	"upload/cause.go":     regexp.MustCompile(`\bcause\w+: +` + literal),
}

func TestEveryRefusalAndNoteThatTheConsoleShowsIsTranslated(t *testing.T) {
	catalogue, found := parse(messagesCatalogue), map[string]int{}
	for path, source := range sources(t) {
		for folder, call := range shownMessages {
			if !strings.HasPrefix(path, folder) {
				continue
			}
			for _, match := range call.FindAllStringSubmatch(source, -1) {
				found[folder]++
				english, _ := strconv.Unquote(match[1]) // It compiles.
				if catalogue[english] == "" && verb.ReplaceAllString(english, "") != "" {
					t.Errorf("messages.zh-CN.json lacks %q, which is in %s", english, path)
				}
			}
		}
	}
	if len(found) != len(shownMessages) {
		t.Errorf("messages were found only in %v", found)
	}
}

// notOurs are the formats that stand nowhere in our source: Go's own errors, and
// those that are written in pieces.
var notOurs = []string{
	"dial tcp %s", "connect: connection refused", "connect: no route to host", "connect: network is unreachable", "read: connection reset by peer",
	"write: broken pipe", "i/o timeout", "no such host", "unexpected EOF", "context deadline exceeded", "no such file or directory", "permission denied",
	"tls: failed to verify certificate: %v", "x509: certificate signed by unknown authority", "x509: certificate has expired or is not yet valid: %s",
	"the environment variable %s is not set", "%v (attempt %d; %v)", "its SHA-256 is not the declared one, but %x", "the provider answered %d %s",
}

func TestEveryTranslatedMessageIsStillWrittenAndKeepsItsArguments(t *testing.T) {
	var all strings.Builder
	for _, source := range sources(t) {
		all.WriteString(strings.ReplaceAll(source, `\"`, `"`))
	}
	for english, translation := range parse(messagesCatalogue) {
		if !strings.Contains(all.String(), english) && !slices.Contains(notOurs, english) {
			t.Errorf("messages.zh-CN.json has %q, which nothing writes", english)
		}
		var args []any
		message := verb.ReplaceAllStringFunc(english, func(v string) string {
			arg := strconv.Itoa(7001 + len(args))
			if strings.HasSuffix(v, "q") {
				arg = strconv.Quote(arg + `": `)
			}
			args = append(args, arg)
			return arg
		})
		got := Message(Chinese, message)
		if got != fill(Chinese, translation, args) || strings.Count(got, "700") != len(args) {
			t.Errorf("%q becomes %q", message, got)
		}
	}
}

func TestWrappedMessagesAreTranslatedAndOthersWordsAreKept(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 3000}, Err: errors.New("connect: connection refused")}
	for english, want := range map[string]string{
		"status 422: the ledger: it is <b>locked</b>":  "状态码 422：the ledger: it is <b>locked</b>",
		"line 7: 商户订单号 is empty":                       "第 7 行：“商户订单号”为空",
		refused.Error():                                "连接 127.0.0.1:3000 失败：连接被拒绝",
		`no source is named "{0}|: it expired"`:        `没有名为 "{0}|: it expired" 的回调源`,
		"a.toml: line 2: x: unknown setting\nb: other": "a.toml：第 2 行：x：未知的配置项\nb: other",
		"the provider answered 200 isp.unknow-error 系统繁忙 (attempt 3; no retries left)": "支付平台返回 200 isp.unknow-error 系统繁忙（第 3 次尝试；本轮重试已用完）",
		"Booked by hand: see the ticket": "Booked by hand: see the ticket",
	} {
		if got := Message(Chinese, english); got != want || Message(English, english) != english {
			t.Errorf("%q becomes %q, want %q", english, got, want)
		}
	}
}
