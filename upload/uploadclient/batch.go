package uploadclient

import (
	"context"
	"errors"
	"iter"
	"sync"
)

// UploadAll uploads files in parallel, and yields each result as it comes. An
// error in files, as from [Walk], is passed on with its path.
//
// One file's failure does not stop the others, unless it is [ErrEndpoint]. After
// that, or once ctx ends, the files in flight are reported and no more are begun.
func (c *Client) UploadAll(ctx context.Context, files iter.Seq2[File, error]) iter.Seq2[Result, error] {
	type job struct {
		file   File
		result Result
		err    error
	}
	return func(yield func(Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		feeding, stopFeeding := context.WithCancel(ctx)
		defer stopFeeding()

		waiting, finished := make(chan job), make(chan job, c.parallelFiles)
		var workers sync.WaitGroup
		for range c.parallelFiles {
			workers.Go(func() {
				for j := range waiting {
					j.result.Path = j.file.Path
					if j.err == nil {
						j.result, j.err = c.Upload(ctx, j.file)
					}
					if errors.Is(j.err, ErrEndpoint) {
						stopFeeding()
					}
					finished <- j
				}
			})
		}
		go func() {
			for file, err := range files {
				if feeding.Err() != nil {
					break
				}
				select {
				case waiting <- job{file: file, err: err}:
				case <-feeding.Done():
				}
			}
			close(waiting)
			workers.Wait()
			close(finished)
		}()

		wanted := true
		for j := range finished {
			wanted = wanted && yield(j.result, j.err)
			if !wanted {
				cancel()
			}
		}
	}
}
