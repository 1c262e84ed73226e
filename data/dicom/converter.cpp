#include "data/dicom/converter.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/interruption.h"
#include "data/images/nifti.h"
#include "data/images/stored_rows.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProgram = "dcm2niix";

struct Program {
  Path file;
  bool is_bundled = false;  // then its libraries lie beside it
};

Program find_program() {
  std::error_code ignored;
  std::vector<Program> places;
  const char* const path = std::getenv("PATH");
  for (const std::string& folder : split(path != nullptr ? path : "/usr/local/bin:/usr/bin", ":"))
    places.push_back({fs::absolute(Path(folder) / kProgram, ignored)});
  const Path own = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  places.push_back({own / kProgram});
  places.push_back({own.parent_path() / "lib/gyrus" / kProgram, true});
  for (const Program& place : places) {
    if (fs::is_regular_file(place.file, ignored) && access(place.file.c_str(), X_OK) == 0) return place;
  }
  throw InputError(
      "DICOM is read by the program dcm2niix, which is not on the PATH. Install it with `apt install "
      "dcm2niix`, "
      "`conda install -c conda-forge dcm2niix` or `pip install dcm2niix`");
}

// Only its owner can open it.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* const chosen = std::getenv("TMPDIR");
    const Path above = fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
    std::string name = (above / "gyrus-dicom-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) {
      throw Error("{}: cannot hold temporary files: {}. Set TMPDIR to a folder that can", above.string(),
                  std::generic_category().message(errno));
    }
    path_ = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const { return path_; }

 private:
  Path path_;
};

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Converts folder/in to folder/out. What the program prints is dropped, since it may quote any tag.
void run(const Program& program, const Path& folder) {
  // Ignore the user's defaults; no sidecar; no compression; the files are one image.
  std::vector<std::string> arguments = split("dcm2niix -g i -b n -z n -m y -f image -o out in", " ");
  std::vector<std::string> environment;
  if (program.is_bundled) environment.push_back("LD_LIBRARY_PATH=" + program.file.parent_path().string());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!program.is_bundled || !std::string_view(*entry).starts_with("LD_LIBRARY_PATH="))
      environment.emplace_back(*entry);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.file.c_str(), &actions, nullptr,
                                pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError("{}: cannot be run: {}. Install it again", program.file.string(),
                     std::generic_category().message(error));
  }
  // Its exit status differs between versions, so the caller judges it by what it wrote.
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

// With the series' own warnings.
class ConvertedImage : public Image {
 public:
  ConvertedImage(const Path& file, const std::string& name, const std::vector<std::string>& warnings)
      : image_(read_file(file, kMaxImageFileBytes), name), header_(image_.header()) {
    header_.warnings.insert(header_.warnings.end(), warnings.begin(), warnings.end());
  }

  const ImageHeader& header() const override { return header_; }
  void read_row(int y, int z, int frame, float* values) const override {
    image_.read_row(y, z, frame, values);
  }
  bool row_is_zero(int y, int z, int frame) const override { return image_.row_is_zero(y, z, frame); }

 private:
  NiftiImage image_;
  ImageHeader header_;
};

class DicomSource : public ImageSource {
 public:
  DicomSource(const ImageSeries& series, std::string name, std::vector<std::string> warnings)
      : name_(std::move(name)),
        warnings_(std::move(warnings)),
        compression_(series.tags.compression),
        voxels_(std::int64_t{series.slices()} * series.tags.rows * series.tags.columns) {
    for (const SliceFile& file : series.files) files_.push_back(fs::absolute(file.path).string());
  }

  std::vector<Path> files() const override { return {files_.begin(), files_.end()}; }

  ImageHeader header() const override {
    if (const std::lock_guard lock(mutex_); header_) return *header_;
    return read()->header();
  }

  std::shared_ptr<const Image> read() const override {
    std::shared_ptr<const Image> image;
    std::exception_ptr failure;
    {
      const InterruptionDeferral until_files_are_removed;
      try {
        image = convert();
      } catch (...) {
        failure = std::current_exception();
      }
    }
    stop_if_interrupted();
    if (failure) std::rethrow_exception(failure);
    const std::lock_guard lock(mutex_);
    header_ = image->header();
    return image;
  }

 private:
  std::shared_ptr<const Image> convert() const {
    const Program program = find_program();
    const TemporaryFolder folder;
    const Path in = folder.path() / "in", out = folder.path() / "out";
    fs::create_directory(in);
    fs::create_directory(out);
    // Through links it sees this series alone, and none of the user's file names.
    for (std::size_t i = 0; i < files_.size(); ++i)
      fs::create_symlink(files_[i], in / fmt::format("{:06}.dcm", i));
    run(program, folder.path());

    // Any further file is a resampled copy, and has a longer name.
    std::vector<Path> made;
    for (const auto& entry : fs::directory_iterator(out)) {
      if (entry.path().extension() == ".nii") made.push_back(entry.path());
    }
    if (made.empty() && !compression_.empty()) {
      throw InputError(
          "{}: dcm2niix could not unpack its {} pixels. Install a newer one, or export the series "
          "without compression",
          name_, compression_);
    }
    if (made.empty()) {
      throw InputError(
          "{}: dcm2niix could not convert it. Run that on the folder to see why, and check that {} "
          "has room",
          name_, folder.path().parent_path().string());
    }
    auto image = std::make_shared<ConvertedImage>(std::ranges::min(made), name_, warnings_);
    if (const Grid& grid = image->header().grid;
        grid.voxel_count() != voxels_ || image->header().frames != 1) {
      throw InputError("{}: dcm2niix did not make one volume of all its slices, but {}. Export it again",
                       name_, grid.describe());
    }
    return image;
  }

  std::string name_;
  std::vector<std::string> warnings_;
  std::string compression_;
  std::int64_t voxels_;
  std::vector<std::string> files_;  // a Path takes several times the memory
  mutable std::mutex mutex_;
  mutable std::optional<ImageHeader> header_;
};

}  // namespace

std::shared_ptr<const ImageSource> convert_on_demand(const ImageSeries& series, std::string name,
                                                     std::vector<std::string> warnings) {
  return std::make_shared<DicomSource>(series, std::move(name), std::move(warnings));
}

}  // namespace gyrus
