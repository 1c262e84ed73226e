// gyrus._core: the public C++ interface, in Python's types. python/gyrus/ puts the names for users on it.
#include <gyrus/commands.h>
#include <gyrus/monitor.h>
#include <gyrus/prediction.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

namespace gyrus {
namespace {

namespace nb = nanobind;
using Path = std::filesystem::path;
using AnyArray = nb::ndarray<nb::ro, nb::device::cpu>;
using AffineArray = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

// A file's name need not be UTF-8. Python keeps such bytes as it does in os.fsdecode.
nb::str to_python(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

// The array takes the values over, without a copy. `order` is 'C' or 'F'.
template <class T>
nb::object to_python(std::vector<T> values, const std::vector<std::size_t>& shape, char order) {
  auto* const held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held, [](void* it) noexcept { delete static_cast<std::vector<T>*>(it); });
  return nb::ndarray<nb::numpy, T>(held->data(), shape.size(), shape.data(), owner, nullptr, nb::dtype<T>(),
                                   nb::device::cpu::value, 0, order)
      .cast();
}

// The fields of gyrus.Result.
nb::tuple to_python(Segmentation result) {
  const auto& [size, rows] = result.geometry;
  std::vector<double> affine;
  for (const auto& row : rows) affine.append_range(row);
  affine.insert(affine.end(), {0, 0, 0, 1});
  nb::dict volumes;
  for (const auto& [region, millilitres] : result.volumes_ml) volumes[to_python(region)] = millilitres;
  nb::list notes;
  for (const std::string& note : result.notes) notes.append(to_python(note));
  return nb::make_tuple(to_python(std::move(result.mask), {size.begin(), size.end()}, 'F'),
                        to_python(std::move(affine), {4, 4}, 'C'), volumes, notes);
}

// Whichever of the variant's types the array has.
template <class... T>
void point_at(const AnyArray& array, std::variant<const T*...>& first) {
  const bool is_known =
      ((array.dtype() == nb::dtype<T>() && (first = static_cast<const T*>(array.data()), true)) || ...);
  if (!is_known) throw InputError("an array has a type that cannot be read. Convert it to float32");
}

ArrayView view_of(const AnyArray& array) {
  ArrayView view{.shape = {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                 .strides = {array.stride_ptr(), array.stride_ptr() + array.ndim()}};
  point_at(array, view.first);
  return view;
}

AffineRows rows_of(const AffineArray& affine) {
  const double* const values = affine.data();
  if (affine.ndim() != 2 || affine.shape(0) != 4 || affine.shape(1) != 4 ||
      !std::ranges::equal(std::span(values + 12, 4), std::array{0, 0, 0, 1}))
    throw InputError("the affine must be a 4 x 4 matrix whose last row is (0, 0, 0, 1), as nibabel gives it");
  AffineRows rows;
  std::memcpy(rows.data(), values, sizeof rows);
  return rows;
}

// A Monitor whose functions are Python's. Either may be None.
class PythonMonitor {
 public:
  PythonMonitor(nb::object on_line, nb::object on_progress)
      : on_line_(std::move(on_line)), on_progress_(std::move(on_progress)) {}

  void stop() { stop_.request_stop(); }

  // Other Python threads run meanwhile, so `work` must touch no Python object.
  template <class Work>
  auto follow(const Work& work) const {
    Monitor monitor{.stop = stop_.get_token()};
    if (!on_line_.is_none()) monitor.on_line = [this](std::string_view line) { call(on_line_, line); };
    if (!on_progress_.is_none()) {
      monitor.on_progress = [this](std::string_view task, std::int64_t done, std::int64_t total) {
        call(on_progress_, task, done, total);
      };
    }
    const nb::gil_scoped_release released;
    const MonitorScope scope(monitor);
    return work();
  }

 private:
  static void call(const nb::object& function, std::string_view text, auto... numbers) {
    if (const nb::gil_scoped_acquire gil; gil) function(to_python(text), numbers...);
  }

  nb::object on_line_, on_progress_;
  std::stop_source stop_;
};

void define_exceptions(nb::module_& module) {
  static PyObject* const error = PyErr_NewExceptionWithDoc(
      "gyrus.Error", "A failure inside Gyrus, such as a full disk.", PyExc_RuntimeError, nullptr);
  static PyObject* const input_error = PyErr_NewExceptionWithDoc(
      "gyrus.InputError", "Wrong usage or input. The message names the cause, and what to do.",
      nb::make_tuple(nb::handle(error), nb::handle(PyExc_ValueError)).ptr(), nullptr);
  module.attr("Error") = nb::handle(error);
  module.attr("InputError") = nb::handle(input_error);
  nb::register_exception_translator([](const std::exception_ptr& failure, void*) {
    try {
      std::rethrow_exception(failure);
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (const InputError& cause) {
      PyErr_SetObject(input_error, to_python(cause.what()).ptr());
    } catch (const std::exception& cause) {
      PyErr_SetObject(error, to_python(cause.what()).ptr());
    }
  });
}

void define_predictor(nb::module_& module) {
  nb::class_<Predictor>(module, "Predictor")
      .def_static("open",
                  [](const PythonMonitor& monitor, const Path& model, std::string device,
                     std::string precision, int threads, bool flips, bool post_process, std::string grade) {
                    const PredictorOptions options{.device = std::move(device),
                                                   .precision = std::move(precision),
                                                   .threads = threads,
                                                   .flips = flips,
                                                   .post_process = post_process,
                                                   .grade = std::move(grade)};
                    return monitor.follow([&] { return Predictor(model, options); });
                  })
      .def("channels", &Predictor::channels)
      .def("predict",
           [](const Predictor& predictor, const PythonMonitor& monitor, const Path& folder) {
             return to_python(monitor.follow([&] { return predictor.predict(folder); }));
           })
      .def("predict_arrays",
           [](const Predictor& predictor, const PythonMonitor& monitor,
              const std::map<std::string, AnyArray>& arrays, const AffineArray& affine) {
             std::map<std::string, ArrayView> images;
             for (const auto& [name, array] : arrays) images[name] = view_of(array);
             const AffineRows rows = rows_of(affine);
             return to_python(monitor.follow([&] { return predictor.predict_arrays(images, rows); }));
           })
      .def("predict_all",
           [](const Predictor& predictor, const PythonMonitor& monitor, const Path& data) {
             nb::dict results;
             for (auto& [name, result] : monitor.follow([&] { return predictor.predict_all(data); }))
               results[to_python(name)] = to_python(std::move(result));
             return results;
           })
      .def("forward", [](const Predictor& predictor, const PythonMonitor& monitor, const AnyArray& array) {
        const ArrayView images = view_of(array);
        FloatArray logits = monitor.follow([&] { return predictor.forward(images); });
        return to_python(std::move(logits.values), {logits.shape.begin(), logits.shape.end()}, 'C');
      });
}

// Taking the words as paths encodes them as Python does a program's arguments.
void call(const PythonMonitor& monitor, const std::string& command, const std::vector<Path>& operands,
          const std::vector<std::pair<std::string, Path>>& options) {
  monitor.follow(
      [&] { call_command(command, {operands.begin(), operands.end()}, {options.begin(), options.end()}); });
}

}  // namespace
}  // namespace gyrus

NB_MODULE(_core, module) {
  using namespace gyrus;
  module.attr("__version__") = GYRUS_VERSION;
  define_exceptions(module);
  nb::class_<PythonMonitor>(module, "Monitor")
      .def(nb::init<nb::object, nb::object>(), nb::arg("on_line").none(), nb::arg("on_progress").none())
      .def("stop", &PythonMonitor::stop);
  define_predictor(module);
  module.def("call_command", call);
}
