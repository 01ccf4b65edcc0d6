#include "runtime/pool.h"

#include <cstdlib>
#include <cstring>

#include "runtime/crew.h"
#include "runtime/error.h"
#include "runtime/system.h"

namespace hone::runtime {
namespace {

void RunInOrder(HonePool* pool, const Job& job) {
  static_cast<Pool*>(pool)->crew->Run(job, nullptr);
}

}  // namespace

void RunOn(HonePool& pool, const Job& job, Waits waits) {
  pool.run == RunInOrder ? static_cast<Pool&>(pool).crew->Run(job, waits) : pool.run(&pool, job);
}

HoneStatus CreatePool(int threads, bool pin, HonePool** pool, HoneError* error) {
  if (threads < 1 || threads > kMaxThreads) {
    return Fail(error, HONE_INVALID_ARGUMENT, "a pool has 1 to %d threads, not %d", kMaxThreads,
                threads);
  }
  auto* created = static_cast<Pool*>(malloc(sizeof(Pool)));
  Crew* crew = created == nullptr ? nullptr : Crew::Create(threads, pin);
  if (crew == nullptr) {
    free(created);
    return Fail(error, HONE_OUT_OF_MEMORY, "out of memory for a pool");
  }
  *created = Pool::Of(*crew);
  return StartPool(created, pool, error);
}

HoneStatus StartPool(Pool* created, HonePool** pool, HoneError* error) {
  const int threads = created->threads;
  if (const int cause = created->crew->Muster(); cause != 0) {
    created->release(created);
    return Fail(error, HONE_OUT_OF_MEMORY, "cannot start a pool of %d threads: %s; ask for fewer",
                threads, strerror(cause));
  }
  *pool = created;
  return HONE_OK;
}

Pool Pool::Of(Crew& crew) {
  const auto release = [](HonePool* pool) {
    static_cast<Pool*>(pool)->crew->Release();
    free(pool);
  };
  return {{kPoolVersion, crew.threads(), RunInOrder, release}, &crew};
}

}  // namespace hone::runtime
