// A whole call of a model on NumPy arrays, as one built-in function. Through ctypes, setting the
// tensors takes longer than a small model runs.
#include <cstddef>
#include <memory>

#include "runtime/hone.h"

// The part of Python's stable ABI that this uses, so one library serves every version.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct PyObject;
struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* const* arguments, ptrdiff_t count);
  int flags;
  const char* doc;
};
PyObject* PyCFunction_NewEx(PyMethodDef* method, PyObject* self, PyObject* module);
PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
PyObject* PyObject_CallObject(PyObject* callable, PyObject* arguments);
PyObject* PyObject_Type(PyObject* object);
PyObject* PyTuple_New(ptrdiff_t size);
PyObject* PyTuple_GetItem(PyObject* tuple, ptrdiff_t index);
int PyTuple_SetItem(PyObject* tuple, ptrdiff_t index, PyObject* item);
ptrdiff_t PyTuple_Size(PyObject* tuple);
PyObject* PyLong_FromLong(int64_t value);
void* PyLong_AsVoidPtr(PyObject* number);
char* PyBytes_AsString(PyObject* bytes);
void* PyCapsule_GetPointer(PyObject* capsule, const char* name);
void* PyEval_SaveThread();
void PyEval_RestoreThread(void* state);
void PyErr_Clear();
void Py_DecRef(PyObject* object);
}
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr int kFastCall = 0x80;  // METH_FASTCALL

using Owned = std::unique_ptr<PyObject, decltype([](PyObject* object) { Py_DecRef(object); })>;

// The fields of the tuple that hone/direct_call.py makes.
enum Field : uint8_t { kFunctions, kArrayType, kExport, kEmpty, kInputs, kOutputs, kOutputTypes };

struct Functions {
  decltype(&hone_set_input) set_input;
  decltype(&hone_set_output) set_output;
  decltype(&hone_run) run;
};

// Takes the addresses of a context and an error, and a tuple with a value for each input. Gives a
// tuple of the outputs, the status of a run that failed, or 0 if an input needs more care.
PyObject* Call(PyObject* plan, PyObject* const* arguments, ptrdiff_t /*count*/) {
  const auto field = [plan](Field index) { return PyTuple_GetItem(plan, index); };
  const auto& api = *reinterpret_cast<const Functions*>(PyBytes_AsString(field(kFunctions)));
  auto* context = static_cast<HoneContext*>(PyLong_AsVoidPtr(arguments[0]));
  auto* error = static_cast<HoneError*>(PyLong_AsVoidPtr(arguments[1]));
  const ptrdiff_t input_count = PyTuple_Size(field(kInputs));
  const ptrdiff_t output_count = PyTuple_Size(field(kOutputs));

  if (PyTuple_Size(arguments[2]) != input_count) return PyLong_FromLong(0);
  const auto set = [&](decltype(api.set_input) function, PyObject* name, PyObject* array) {
    if (Owned(PyObject_Type(array)).get() != field(kArrayType)) return false;
    // The runtime copies the sizes, and the caller's tuple keeps the data alive.
    const Owned capsule(PyObject_CallFunctionObjArgs(field(kExport), array, nullptr));
    if (capsule == nullptr) {
      PyErr_Clear();
      return false;
    }
    const auto* tensor =
        static_cast<const HoneTensor*>(PyCapsule_GetPointer(capsule.get(), "dltensor"));
    return function(context, PyBytes_AsString(name), tensor, error) == HONE_OK;
  };

  for (ptrdiff_t i = 0; i < input_count; ++i) {
    if (!set(api.set_input, PyTuple_GetItem(field(kInputs), i), PyTuple_GetItem(arguments[2], i)))
      return PyLong_FromLong(0);
  }
  Owned results(PyTuple_New(output_count));
  for (ptrdiff_t i = 0; results != nullptr && i < output_count; ++i) {
    PyObject* array = PyObject_CallObject(field(kEmpty), PyTuple_GetItem(field(kOutputTypes), i));
    if (array == nullptr) return nullptr;
    PyTuple_SetItem(results.get(), i, array);
    if (!set(api.set_output, PyTuple_GetItem(field(kOutputs), i), array)) return PyLong_FromLong(0);
  }
  if (results == nullptr) return nullptr;

  void* thread = PyEval_SaveThread();
  const HoneStatus status = api.run(context, error);
  PyEval_RestoreThread(thread);
  return status == HONE_OK ? results.release() : PyLong_FromLong(status);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] PyObject* hone_direct_call(PyObject* plan) {
  static PyMethodDef method = {"direct_call", Call, kFastCall, nullptr};
  return PyCFunction_NewEx(&method, plan, nullptr);
}
