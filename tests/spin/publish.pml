/* Publishing, as in src/shm/ring.hpp and src/shm/pages.cpp.
 *
 * Two producers write pages and publish them, the persister copies them to the log, and a reader
 * copies them out. Each statement is one shared access. Any process can pause anywhere for any
 * time, and the first producer can die anywhere.
 *
 * Checked: the log and the reader get each offset's own bytes, the ring has no hole, and the second
 * producer sends everything whatever becomes of the first.
 */

#define RING 2
#define PAGES 2
#define SENDS 2
#define OFFSETS (2 * SENDS)
#define LAP(offset) ((offset) / RING + 1)

byte entry_lap[RING], entry_page[RING];
byte owner[PAGES], stamp[PAGES], page_floor[PAGES], bytes[PAGES];
byte mark;
bool dead;

/* What was published, for the assertions alone. */
byte sent[OFFSETS], head;

inline produce(self) {
  do
  :: count == SENDS -> break
  :: count < SENDS ->
     /* Take a page by one CAS. Its floor rises before its bytes change. */
     atomic {
       if
       :: owner[0] == 0 && stamp[0] <= mark -> page = 0
       :: owner[1] == 0 && stamp[1] <= mark -> page = 1
       fi;
       owner[page] = self
     }
     page_floor[page] = stamp[page];
     bytes[page] = 10 * self + count;

     /* Publish at the first entry that is of an earlier lap. */
     offset = mark;
     do
     :: atomic { entry_lap[offset % RING] >= LAP(offset) -> offset++ }
     :: entry_lap[offset % RING] < LAP(offset) ->
        offset < mark + RING;
        if
        :: atomic {
             entry_lap[offset % RING] < LAP(offset) ->
             entry_lap[offset % RING] = LAP(offset);
             entry_page[offset % RING] = page;
             assert(offset == head);
             sent[offset] = 10 * self + count;
             head++
           }
           break
        :: else
        fi
     od;
     atomic { stamp[page] = offset + 1; owner[page] = 0; count++; page = 0; offset = 0 }
  od
}

active proctype mortal_producer() {
  byte count, page, offset;
  { produce(1) } unless { dead }
}

active proctype producer() {
  byte count, page, offset;
  produce(2)
}

active proctype reaper() {
  byte seen, page;
  dead = true;
#ifdef BROKEN
  seen = mark;
#else
  seen = head;
#endif
  for (page : 0 .. PAGES - 1) {
    atomic {
      if
      :: owner[page] == 1 -> stamp[page] = seen; owner[page] = 0
      :: else
      fi
    }
  }
}

active proctype persister() {
  byte page;
end:
  do
  :: atomic { entry_lap[mark % RING] == LAP(mark) -> page = entry_page[mark % RING] }
     assert(bytes[page] == sent[mark] && page_floor[page] <= mark);
     atomic { mark++; page = 0 }
  od
}

/* Reads one synced offset: copies first, and checks the floor after. */
active proctype reader() {
  byte offset, page, copy;
end:
  atomic { mark > 0 -> select (offset : 0 .. mark - 1) }
  if
  :: atomic { entry_lap[offset % RING] == LAP(offset) -> page = entry_page[offset % RING] }
     copy = bytes[page];
     atomic { assert(page_floor[page] > offset || copy == sent[offset]); page = 0; copy = 0 }
  :: else
  fi;
  offset = 0
}
