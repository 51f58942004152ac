package main

import (
	"context"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/trigger"
	"github.com/onceward/onceward/store"
)

const wechatPay = "wechatpay-v3"

func keysDir(t *rig.Trial) string { return filepath.Join(t.RowDir, "keys") }

func newSender(t *rig.Trial, provider string) *trigger.Sender {
	return rig.Must(trigger.NewSender(provider, rig.Must(trigger.OpenKeys(keysDir(t)))))
}

func orderNumber(n int) string { return fmt.Sprintf("ORDER-%08d", n) }

// signedNotices are made once for a row, as signing costs far more than verifying.
func signedNotices(t *rig.Trial, provider string, count int) (notices []trigger.Notice) {
	file := rig.Must(os.Open(t.Fixture(provider, func(path string) {
		sender, signed := newSender(t, provider), make([]trigger.Notice, t.Scaled(count)+usualCallers)
		rig.NewLoad(runtime.NumCPU(), func() func(int) {
			return func(n int) { signed[n] = sender.Sign(trigger.Sample{Order: orderNumber(n)}) }
		}).Do(len(signed))
		file := rig.Must(os.Create(path))
		rig.Check(gob.NewEncoder(file).Encode(signed))
		rig.Check(file.Sync())
	})))
	defer file.Close()
	rig.Check(gob.NewDecoder(file).Decode(&notices))
	return notices
}

func noticeLoad(server *rig.Server, notices []trigger.Notice) *rig.Load {
	return rig.NewLoad(usualCallers, func() func(int) {
		conn := server.Dial()
		return func(n int) { conn.Post("/callbacks/pay", notices[n].Header, notices[n].Body) }
	})
}

func sourceSetting(t *rig.Trial, provider string) string {
	return newSender(t, provider).Config("pay", filepath.Join(keysDir(t), trigger.PublicKeyFile))
}

// postNotices sends each notice once, and measures all but the first few.
func postNotices(t *rig.Trial, server *rig.Server, notices []trigger.Notice) report.Result {
	load := noticeLoad(server, notices)
	load.Do(len(notices) / 10)
	return t.Complete(server, load, len(notices)-load.Made())
}

func callbacks(backend rig.Backend, provider string, count int) trial {
	return func(t *rig.Trial) report.Result {
		notices := signedNotices(t, provider, count)
		server := t.Serve(storeSetting(t, backend) + sourceSetting(t, provider))
		result := postNotices(t, server, notices)
		server.Kill()
		rig.Expect("events stored", countEvents(t.Store(backend)), len(notices))
		return result.With(p99Within(result, 50))
	}
}

func p99Within(result report.Result, milliseconds float64) report.Figure {
	return report.Figure{Name: "p99", Value: result.P99.Seconds() * 1000, Unit: "ms", AtMost: milliseconds}
}

func countEvents(st *store.Store) (count int) {
	queue := rig.Must(event.NewQueue(st, event.Options{}))
	for filter := (event.Filter{Limit: store.MaxPage}); ; {
		page := rig.Must(queue.List(context.Background(), filter))
		count += len(page.Entries)
		filter.Cursor = page.Next
		if page.Next == "" {
			return count
		}
	}
}

func plainCallbacks(count int) trial {
	return func(t *rig.Trial) report.Result {
		notices, url := signedNotices(t, wechatPay, count), t.Empty(rig.Postgres)
		ctx, conn := context.Background(), rig.Must(pgx.Connect(context.Background(), url))
		rig.Must(conn.Exec(ctx, "CREATE TABLE payments (transaction bytea PRIMARY KEY, resource bytea NOT NULL)"))
		result := postNotices(t, rig.ServePeer("callbacks", url+" "+keysDir(t)), notices)
		var stored int
		rig.Check(conn.QueryRow(ctx, "SELECT count(*) FROM payments").Scan(&stored))
		rig.Expect("payments stored", stored, len(notices))
		return result
	}
}

// newPlainCallbacks does the least that is correct: verify, decrypt, insert.
func newPlainCallbacks(argument string) http.Handler {
	url, dir, _ := strings.Cut(argument, " ")
	pool, open := postgresPool(url), noticeOpener(dir)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		transaction, resource := open(r.Header, rig.Must(io.ReadAll(r.Body)))
		rig.Must(pool.Exec(r.Context(), "INSERT INTO payments VALUES ($1, $2) ON CONFLICT DO NOTHING", []byte(transaction), resource))
		w.WriteHeader(http.StatusNoContent)
	})
}

// noticeOpener returns a function that verifies and decrypts a WeChat Pay notice.
func noticeOpener(dir string) func(http.Header, []byte) (transaction string, resource []byte) {
	keys := rig.Must(trigger.OpenKeys(dir))
	block, _ := pem.Decode(keys.Public)
	public := rig.Must(x509.ParsePKIXPublicKey(block.Bytes)).(*rsa.PublicKey)
	aead := rig.Must(cipher.NewGCM(rig.Must(aes.NewCipher([]byte(keys.Secret)))))

	return func(header http.Header, body []byte) (string, []byte) {
		digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n", header.Get("Wechatpay-Timestamp"), header.Get("Wechatpay-Nonce"), body))
		signature := rig.Must(base64.StdEncoding.DecodeString(header.Get("Wechatpay-Signature")))
		rig.Check(rsa.VerifyPKCS1v15(public, crypto.SHA256, digest[:], signature))

		var notice struct {
			Resource struct {
				Ciphertext []byte `json:"ciphertext"`
				Nonce      string `json:"nonce"`
				Associated string `json:"associated_data"`
			} `json:"resource"`
		}
		rig.Check(json.Unmarshal(body, &notice))
		resource := rig.Must(aead.Open(nil, []byte(notice.Resource.Nonce), notice.Resource.Ciphertext, []byte(notice.Resource.Associated)))
		var payment struct {
			Transaction string `json:"transaction_id"`
		}
		rig.Check(json.Unmarshal(resource, &payment))
		return payment.Transaction, resource
	}
}
