package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

const uploadsConfig = "[uploads]\ntokens = { bench = \"" + rig.Token + "\" }"

func serveUploads(t *rig.Trial) *rig.Server { return t.Serve(uploadsConfig) }
func serveTusd(t *rig.Trial) *rig.Server    { return rig.ServePeer("tusd", t.Dir) }

func endpoint(server *rig.Server) string { return server.URL + "/files/" }

// createUpload returns the new upload's URL.
func createUpload(server *rig.Server, size int, headers ...string) string {
	return create(server, nil, append(headers, "Tus-Resumable", "1.0.0", "Upload-Length", strconv.Itoa(size))...)
}

func patchRequest(url string, body io.Reader, offset, size int) *http.Request {
	request := rig.NewRequest(http.MethodPatch, url, body,
		"Tus-Resumable", "1.0.0", "Upload-Offset", strconv.Itoa(offset), "Content-Type", "application/offset+octet-stream")
	request.ContentLength = int64(size)
	return request
}

// sendWhole uploads a file by tus in one request, and returns its URL.
func sendWhole(server *rig.Server, in input) string {
	url := createUpload(server, in.size)
	rig.Call(patchRequest(url, rig.Must(os.Open(in.path)), 0, in.size))
	return url
}

// awaitSum waits until Onceward calls an upload complete, and checks its digest.
func awaitSum(url, want string) {
	var status struct{ State, SHA256 string }
	testenv.Eventually(rig.TB, func() error {
		reply := rig.Send(rig.NewRequest(http.MethodGet, url+"/status", nil))
		defer reply.Body.Close()
		rig.Check(json.NewDecoder(reply.Body).Decode(&status))
		if status.State != "completed" {
			return fmt.Errorf("the upload is %s", status.State)
		}
		return nil
	})
	rig.Expect("the server's digest", status.SHA256, want)
}

// measureUpload times send, and then checks a download of what it returns.
func measureUpload(t *rig.Trial, server *rig.Server, in input, send func() (url string)) report.Result {
	var url string
	result := t.Measure(server, func() float64 {
		url = send()
		return in.mebibytes()
	})
	rig.Expect("the download's digest", hashDownload(url), in.sum)
	return result
}

func largeUpload(t *rig.Trial) report.Result {
	in, server := newInput(t, t.Scaled(gib)), serveUploads(t)
	return measureUpload(t, server, in, func() string {
		url := sendWhole(server, in)
		awaitSum(url, in.sum)
		return url
	})
}

func largeUploadToTusd(t *rig.Trial) report.Result {
	in, server := newInput(t, t.Scaled(gib)), serveTusd(t)
	return measureUpload(t, server, in, func() string {
		url := sendWhole(server, in)
		file := rig.Must(os.Open(t.Path(path.Base(url))))
		defer file.Close()
		rig.Check(file.Sync())
		return url
	})
}

func largeCopy(t *rig.Trial) report.Result {
	in := newInput(t, t.Scaled(gib))
	result := t.Measure(nil, func() float64 {
		rig.Run(exec.Command("dd", "if="+in.path, "of="+t.Path("copy"), "bs=1M", "conv=fsync"))
		return in.mebibytes()
	})
	rig.Expect("the copy's digest", hashFile(t.Path("copy")), in.sum)
	return result
}

// An uploader is a program that sends a path, and prints each file's path and
// URL as a line of JSON.
type uploader func(t *rig.Trial, endpoint, path string) *exec.Cmd

func ourClient(t *rig.Trial, endpoint, path string) *exec.Cmd {
	return t.Onceward("upload", "--json", "--token", rig.Token, "--to", endpoint, path)
}

func tusJSClient(t *rig.Trial, endpoint, path string) *exec.Cmd {
	command := exec.Command("node", filepath.Join(t.Root, "bench", "tus-upload.cjs"), endpoint, path, rig.Token)
	command.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(t.Root, "e2e", "node_modules"))
	return command
}

// measureClient times a command that does so many operations, and then checks a
// download of each of its files.
func measureClient(t *rig.Trial, server *rig.Server, command *exec.Cmd, files int, operations float64) (result report.Result, clientPeak report.Figure) {
	var output []byte
	var peak int64
	result = t.Measure(server, func() float64 {
		output, peak = rig.Run(command)
		return operations
	})
	sent := map[string]bool{}
	for line := range bytes.Lines(output) {
		var file struct{ Path, URL string }
		rig.Check(json.Unmarshal(line, &file))
		rig.Expect("the digest of "+file.Path, hashDownload(file.URL), hashFile(file.Path))
		sent[file.Path] = true
	}
	rig.Expect("files sent", len(sent), files)
	return result, report.Figure{Name: "client's peak", Value: float64(peak) / mib, Unit: "MiB"}
}

// upload counts files, where [batch.uploadTo] counts bytes.
func (b batch) upload(client uploader, serve func(*rig.Trial) *rig.Server) trial {
	return func(t *rig.Trial) report.Result {
		count := t.Scaled(b.count)
		folder, server := newFolder(t, count, b.size), serve(t)
		readIn(folder)
		result, peak := measureClient(t, server, client(t, endpoint(server), folder), count, float64(count))
		return result.With(peak)
	}
}

func largeByCommand(serve func(*rig.Trial) *rig.Server) trial {
	return func(t *rig.Trial) report.Result {
		in, server := newInput(t, t.Scaled(gib)), serve(t)
		result, peak := measureClient(t, server, ourClient(t, endpoint(server), in.path), 1, in.mebibytes())
		return result.With(peak)
	}
}

// hashThenUpload is the least that a client must do to name a file by its content.
func hashThenUpload(t *rig.Trial) report.Result {
	in, server := newInput(t, t.Scaled(gib)), serveUploads(t)
	return measureUpload(t, server, in, func() string {
		sum := hashFile(in.path)
		url := sendWhole(server, in)
		awaitSum(url, sum)
		return url
	})
}

// oneRequest suits a server that answers only once the file is stored.
func oneRequest(serve func(*rig.Trial) *rig.Server) trial {
	return func(t *rig.Trial) report.Result {
		in, server := newInput(t, t.Scaled(gib)), serve(t)
		return measureUpload(t, server, in, func() string { return sendWhole(server, in) })
	}
}
