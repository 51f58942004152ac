// Package pebblestore keeps a store in a folder on this machine, with no server
// to run. A write is synced before it is answered, and concurrent writes share
// one sync. One process at a time can have the folder open.
//
// A store never answers from less than it acknowledged. [Open] refuses a damaged
// folder and leaves it as it is, and a store that meets damage later fails every
// call from then on. Both report [ErrDamaged].
//
// Pebble ends the process if it cannot write its log. To keep a full disk from
// getting that far, the store refuses new records below [Options.Reserve].
//
// [Salvage] reads what is left of a damaged store. Set [Options.MustExist] once there
// has been a store, so that a missing folder gives [ErrMissing] and not an empty one.
//
// # What is verified
//
// Each start verifies the logs, the list of files, the size of every table, and the
// content of the newest 64 MiB of tables. [Options.CheckAll] verifies every byte. A
// running store verifies each block that it reads.
//
// The file WATERMARK says how much of the log was acknowledged. It is exact after a
// stop or a kill. After a power cut it can lag by what the system had yet to write.
// Damage to that last part of the log then cannot be told from an interrupted write.
//
// # Space
//
// The space of expired records comes back even while nothing is written. Two things
// stay until there are more writes: the logs, which are reused, and the last records to
// expire, about 32 MiB or 1,000 of them, whichever is more.
package pebblestore
