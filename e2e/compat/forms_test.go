//go:build linux

package compat_test

import (
	"archive/zip"
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

// dataFolder holds the embedded store, and the uploads that go with every form.
const dataFolder = "data.zip"

// A form is one way to keep a store in a file. save makes the file's content
// from a stopped shop, and load returns the URL of a store that holds it.
type form struct {
	file string
	save func(*testing.T, *shop) []byte
	load func(t *testing.T, file string, s *shop) string
}

var forms = []form{
	{dataFolder, pack, nil},
	{"store.backup", saveBackup, loadBackup},
	{"postgres.sql", savePostgres, loadPostgres},
	{"mysql.sql", saveMySQL, loadMySQL},
	{"redis.rdb", saveRedis, loadRedis},
}

func pack(t *testing.T, s *shop) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(t, archive.AddFS(os.DirFS(s.Data)))
	must(t, archive.Close())
	return packed.Bytes()
}

func unpack(t *testing.T, file, dir string) {
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(dir, archive))
}

func read(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	must(t, err)
	return data
}

func saveBackup(t *testing.T, s *shop) []byte {
	run(t, harness.Command(t, s.Dir, "backup", "backup"))
	return read(t, filepath.Join(s.Dir, "backup"))
}

func loadBackup(t *testing.T, file string, s *shop) string {
	run(t, harness.Command(t, s.Dir, "restore", file))
	return ""
}

// restrictions are commands that only a recent psql knows.
var restrictions = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`)

func savePostgres(t *testing.T, s *shop) []byte {
	url := testserver.Postgres(t)
	s.copyTo(url)
	dump := run(t, exec.Command(testenv.Program(t, "pg_dump", "postgresql"), "--no-owner", url))
	return restrictions.ReplaceAll([]byte(dump), nil)
}

func loadPostgres(t *testing.T, file string, _ *shop) string {
	url := testserver.Postgres(t)
	run(t, exec.Command(testenv.Program(t, "psql", "postgresql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+file, url))
	return url
}

func mysqlCommand(t *testing.T, program string, server *testserver.Server, flags ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(server.Address)
	flags = append([]string{"--no-defaults", "--user=root", "--host=" + host, "--port=" + port}, flags...)
	return exec.Command(testenv.Program(t, program, "mariadb-client"), append(flags, "onceward")...)
}

func saveMySQL(t *testing.T, s *shop) []byte {
	server := testserver.StartMySQL(t)
	s.copyTo(server.URL)
	return []byte(run(t, mysqlCommand(t, "mariadb-dump", server, "--hex-blob", "--skip-comments")))
}

func loadMySQL(t *testing.T, file string, _ *shop) string {
	server := testserver.StartMySQL(t)
	command := mysqlCommand(t, "mariadb", server)
	command.Stdin = bytes.NewReader(read(t, file))
	run(t, command)
	return server.URL
}

// redisFolder is open to the user that the server runs as.
func redisFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "onceward-redis-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func saveRedis(t *testing.T, s *shop) []byte {
	dir := redisFolder(t)
	server := testserver.StartRedis(t, "dir "+dir)
	s.copyTo(server.URL)
	_, err := server.Redis("SAVE")
	must(t, err)
	return read(t, filepath.Join(dir, "dump.rdb"))
}

// Redis reads a snapshot only if it keeps no log.
func loadRedis(t *testing.T, file string, _ *shop) string {
	dir := redisFolder(t)
	must(t, os.WriteFile(filepath.Join(dir, "dump.rdb"), read(t, file), 0o644))
	return testserver.StartRedis(t, "dir "+dir, "appendonly no").URL + "?allow_loss=true"
}
