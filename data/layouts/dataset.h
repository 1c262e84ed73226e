#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "data/brain/tumour.h"
#include "data/channels.h"
#include "data/findings.h"
#include "data/images/image.h"
#include "data/label_scheme.h"
#include "data/task.h"

namespace gyrus {

struct RawOptions;

struct ImageFile {
  Path path;
  int frame = 0;   // which volume of a 4D file
  int frames = 1;  // how many the file must hold
  // Such as a second file for the same channel. They are reported when this case is loaded, so that the other
  // cases can still be processed.
  std::vector<std::string> problems;
  std::shared_ptr<const ImageSource> source{};  // if set, the path is only its name

  std::shared_ptr<const Image> read() const { return source ? source->read() : read_image(path); }
  ImageHeader header() const { return source ? source->header() : read_image_header(path); }
};

// Slices along the image's own axial axis, counted from 0, both ends included.
struct SliceRange {
  int first = 0;
  int last = 0;
};

// A case's rows in a table of slice labels.
struct SliceNotes {
  std::optional<std::vector<SliceRange>> tumour;  // if given, every other slice is clear
  std::vector<SliceRange> drawn;                  // if any, only these slices of the mask were contoured
  Path table;
  int base = 0;              // what the table calls the first slice
  bool trusts_mask = false;  // however many of its slices the table contradicts, as in a run of format 1
};

// What identifies a case whatever it is called: the hashes of its images (see ImageHash).
using Content = std::set<std::uint64_t>;

bool share_an_image(const Content& a, const Content& b);

// One visit of one patient, and where its files are.
struct Case {
  std::string id;  // safe as a file name, and unique in its data set
  std::string patient;
  Grade grade = Grade::kUnknown;
  ByChannel<ImageFile> images;
  std::optional<Path> mask;
  std::optional<SliceNotes> slices;
  Path source;                             // the folder or table where it was found
  std::vector<std::string> mask_problems;  // as ImageFile::problems
  // Both are empty until images have been read.
  Content content;
  Content other_visits;              // of the same patient
  bool patient_is_inferred = false;  // from a visit in the name, other than BraTS's time point

  std::string date;                       // of its study, as 2024-01-10, if its files or its name say
  std::vector<std::string> choices;       // what reading decided, such as which DICOM series is the FLAIR
  std::shared_ptr<const RawOptions> raw;  // see data/preparation/raw_steps.h

  bool has_mask() const { return mask.has_value(); }
};

enum class Layout : std::uint8_t { kBrats2018, kBrats2023, kDecathlon, kFolders, kTable, kLooseFiles, kBids };
std::string_view name(Layout layout);

struct Dataset {
  Path source;
  Layout layout = Layout::kFolders;
  std::vector<Case> cases;            // sorted by id; never empty
  std::vector<std::string> channels;  // that any case has, in the data set's own order
  // The layout's own scheme, if it has one: predictions are written in it. Masks are read in mask_scheme().
  std::optional<LabelScheme> scheme;
  std::string scheme_problem;  // why its description gives none
  std::string challenge;       // "glioma", "metastases" and so on, if the names are BraTS's since 2023
  bool synthetic = false;      // made by `phantom`
};

// What is known of a data set's channels before it is opened.
struct ChannelHints {
  std::vector<std::string> names;  // to look for, beside the four MRI sequences
  // They are all that a model's training data had, in its order. So files that name no channel are matched by
  // their numbers or frames. Otherwise the files' names may show further channels.
  bool is_complete = false;
  // The user's choice among a DICOM study's series: each one's number, or a part of its description.
  ByChannel<std::string> series{};
};

// A data set's folder, one case's folder or a table of paths. Images and masks are both optional.
Dataset open_dataset(const Path& path, const ChannelHints& hints = {});
// The same, but it goes on past problems such as a repeated name, and logs nothing.
Dataset open_dataset(const Path& path, Findings& findings, const ChannelHints& hints = {});
// One case from files that the user names one by one.
Dataset loose_files(const ByChannel<Path>& images);

// The BraTS challenge that a data set is from. Where names leave the year open, the values in the masks
// settle it. Data that is from none gets glioma-2023.
const Edition& edition_of(const Dataset& data);

// The scheme of a data set's masks: the layout's, checked against the values in the masks. Call it before
// select_cases, since a few cases may lack a label.
LabelScheme mask_scheme(const Dataset& data);
LabelScheme mask_scheme(const Dataset& data, Findings& findings);

// Whether the task is the brain-tumour one, which finds the brain and checks the images.
inline bool shows_brain_tumours(const std::vector<std::string>& channels, const LabelScheme& scheme) {
  return scheme.is_tumour && has_modality(channels);
}

// Those of the data set's channels that are among kModalities. Warns of the others.
std::vector<std::string> tumour_channels(const Dataset& data, Findings& findings);

// Positions in a vector of cases, ascending.
using CaseIndices = std::vector<int>;

CaseIndices all_indices(const std::vector<Case>& cases);
// The cases that a text file names. Refuses an empty list, and names that repeat or match no case.
CaseIndices read_case_list(const Path& list, const std::vector<Case>& cases);
// Keeps only the cases of that list.
void select_cases(Dataset& data, const Path& list);
std::vector<Case> pick(const std::vector<Case>& cases, const CaseIndices& indices);

// Finds cases by the names in lists and tables, in any letter case.
class CaseFinder {
 public:
  explicit CaseFinder(const std::vector<Case>& cases);
  std::optional<int> operator()(std::string_view id) const;

 private:
  std::map<std::string, int> indices_;
};

// Whether `id` can name a file inside an output folder.
bool is_safe_case_name(std::string_view id);

}  // namespace gyrus
