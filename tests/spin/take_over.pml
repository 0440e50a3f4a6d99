/* Take-over, as in src/persist/committer.cpp, standby.cpp and src/log/catalog.cpp.
 *
 * Two processes take the persister's role from each other at any moment, as if each had frozen
 * anywhere, and go on from where they were. A sync can fail, a file can be rolled, and the power is
 * cut at any moment, which keeps any of the names that were not synced.
 *
 * Checked: every offset below the mark is on disk, in the file that recovery reads it from.
 */

#define MESSAGES 3
#define EPOCHS 3
#define FILES 4
#define NONE 255

/* The mark's word. */
byte mark, epoch, persister;

/* In the order of their making, so that within an epoch the later has the higher stamp. */
byte files;
byte first[FILES], file_epoch[FILES], synced_end[FILES];
bool name_synced[FILES];
bool cut;

#define IS_CURRENT (mark == my_mark && epoch == my_epoch && persister == self)

inline create_file() {
  d_step {
    files < FILES ->
    file = files; files++;
    first[file] = my_mark; synced_end[file] = my_mark; file_epoch[file] = my_epoch
  }
  d_step {
    for (index : 0 .. files - 1) { name_synced[index] = true }
    index = 0
  }
}

active [2] proctype process() provided (!cut) {
  byte self = _pid + 1, my_mark, my_epoch, file = NONE, batch_end, index;
  do
  :: d_step { persister != self && epoch < EPOCHS -> epoch++; persister = self }
  :: d_step {
       persister == self && mark < MESSAGES ->
       file = (epoch == my_epoch -> file : NONE); my_mark = mark; my_epoch = epoch
     }
     if
     :: create_file()
     :: file != NONE
     fi;
     atomic { select (batch_end : my_mark + 1 .. MESSAGES) }
     if
     :: file = NONE /* The sync failed. */
     :: synced_end[file] = batch_end;
        d_step {
          if
#ifdef BROKEN
          :: mark == my_mark -> mark = batch_end
#else
          :: IS_CURRENT -> mark = batch_end
#endif
          :: else -> file = NONE
          fi
        }
     fi;
     batch_end = 0
  od
}

active proctype power_cut() {
  byte offset, index, best;
  atomic {
    cut = true;
    for (index : 0 .. FILES - 1) {
      if
      :: index < files -> name_synced[index] = true
      :: skip
      fi
    }
    d_step {
      for (offset : 0 .. MESSAGES - 1) {
        best = NONE;
        for (index : 0 .. FILES - 1) {
          if
          :: name_synced[index] && first[index] <= offset &&
             (best == NONE || first[index] > first[best] ||
              (first[index] == first[best] && file_epoch[index] >= file_epoch[best])) ->
             best = index
          :: else
          fi
        }
        assert(offset >= mark || (best != NONE && offset < synced_end[best]))
      }
      skip
    }
  }
}
