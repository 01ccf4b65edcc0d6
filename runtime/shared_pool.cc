// Reading guide. Libraries export nothing to each other, so each has a note that says where its
// list of shared pools is. glibc walks the loaded objects under a recursive lock, which keeps them
// loaded and also guards these lists.
#include "runtime/shared_pool.h"

#include <elf.h>
#include <link.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/crew.h"
#include "runtime/error.h"
#include "runtime/gpu/heap.h"
#include "runtime/note.h"
#include "runtime/pool.h"
#include "runtime/system.h"

namespace hone::runtime {

struct SharedPool : Pool {
  SharedPool* next;
};

[[gnu::used,
  gnu::visibility("hidden")]] constinit SharedPool* shared_pools asm("hone_shared_pools") = nullptr;

// A ModelNote with one more word: the distance from there to the list. C++ cannot spell that.
static_assert(kSharedPoolsNote == 3 && kCrewVersion == 1);
asm(R"(.pushsection .note.hone.pools, "a", %note
       .balign 4
       .long 5, 8, 3
       .asciz "hone"
       .balign 4
       .long 1, hone_shared_pools - .
       .popsection)");

namespace {

template <typename Visitor>
void ForEachObjectUntil(Visitor is_done) {
  dl_iterate_phdr([](dl_phdr_info* object, size_t /*size*/,
                     void* visitor) { return (*static_cast<Visitor*>(visitor))(*object) ? 1 : 0; },
                  &is_done);
}

template <typename Action>
void WithLoaderLock(Action action) {
  ForEachObjectUntil([&](const dl_phdr_info& /*object*/) {
    action();
    return true;
  });
}

// Null unless the object is a model whose crews are like this one's.
const SharedPool* ListOf(const dl_phdr_info& object) {
  constexpr ModelNote kWanted = {
      .content_bytes = 8, .type = kSharedPoolsNote, .api_version = kCrewVersion};
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE || segment.p_align != alignof(ElfW(Nhdr))) continue;
    const auto* notes = std::bit_cast<const std::byte*>(object.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(kWanted) + sizeof(int32_t) <= segment.p_memsz;) {
      if (memcmp(notes + at, &kWanted, sizeof(kWanted)) == 0) {
        const std::byte* word = notes + at + sizeof(kWanted);
        return *reinterpret_cast<SharedPool* const*>(word +
                                                     *reinterpret_cast<const int32_t*>(word));
      }
      const auto& header = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      at += sizeof(header) + RoundUp(header.n_namesz, 4) + RoundUp(header.n_descsz, 4);
    }
  }
  return nullptr;
}

Crew* FindCrew(int threads) {
  Crew* found = nullptr;
  ForEachObjectUntil([&](const dl_phdr_info& object) {
    for (const SharedPool* pool = ListOf(object); pool != nullptr; pool = pool->next) {
      if (pool->threads == threads) found = pool->crew;
    }
    return found != nullptr;
  });
  return found;
}

void Leave(HonePool* pool) {
  auto* leaving = static_cast<SharedPool*>(pool);
  WithLoaderLock([&] {
    SharedPool** link = &shared_pools;
    while (*link != leaving) link = &(*link)->next;
    *link = leaving->next;
  });
  leaving->crew->Release();
  Delete(leaving);
}

}  // namespace

HoneStatus JoinSharedPool(int threads, HonePool** pool, HoneError* error) {
  auto* joined = New<SharedPool>();
  if (joined == nullptr) return FailOnMemory(error);
  WithLoaderLock([&] {
    Crew* crew = FindCrew(threads);
    if (crew != nullptr) crew->AddHolder();
    if (crew == nullptr) crew = Crew::Create(threads, /*pin=*/false);
    if (crew == nullptr) return;
    *joined = {Pool::Of(*crew), shared_pools};
    joined->release = Leave;
    shared_pools = joined;
  });
  if (joined->crew == nullptr) {
    Delete(joined);
    return FailOnMemory(error);
  }
  // Only now, since starting a thread takes other locks of the loader.
  return StartPool(joined, pool, error);
}

}  // namespace hone::runtime
