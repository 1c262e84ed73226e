#include "data/dicom/dicom_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>

#include "data/dicom/elements.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// By their names in the standard.
constexpr Tag kMediaStorageSopClassUid = 0x00020002, kTransferSyntaxUid = 0x00020010;
constexpr Tag kImageType = 0x00080008, kSopClassUid = 0x00080016, kSopInstanceUid = 0x00080018;
constexpr Tag kStudyDate = 0x00080020, kAccessionNumber = 0x00080050, kModality = 0x00080060;
constexpr Tag kReferringPhysicianName = 0x00080090, kCodeValue = 0x00080100, kSeriesDescription = 0x0008103E;
constexpr Tag kPatientName = 0x00100010, kPatientId = 0x00100020, kPatientBirthDate = 0x00100030;
constexpr Tag kOtherPatientIds = 0x00101000, kOtherPatientNames = 0x00101001;
constexpr Tag kContrastBolusAgent = 0x00180010, kScanningSequence = 0x00180020, kSliceThickness = 0x00180050;
constexpr Tag kRepetitionTime = 0x00180080, kEchoTime = 0x00180081, kInversionTime = 0x00180082;
constexpr Tag kSpacingBetweenSlices = 0x00180088, kProtocolName = 0x00181030;
constexpr Tag kInversionTimes = 0x00189079, kEffectiveEchoTime = 0x00189082;
constexpr Tag kStudyInstanceUid = 0x0020000D, kSeriesInstanceUid = 0x0020000E, kSeriesNumber = 0x00200011;
constexpr Tag kInstanceNumber = 0x00200013, kImagePosition = 0x00200032, kImageOrientation = 0x00200037;
constexpr Tag kImagesInAcquisition = 0x00201002;
constexpr Tag kSamplesPerPixel = 0x00280002, kNumberOfFrames = 0x00280008, kRows = 0x00280010;
constexpr Tag kColumns = 0x00280011, kPixelSpacing = 0x00280030;

// Numbers are mostly text, as in "0.5\0.5". What is missing or absurd reads as 0.
template <std::size_t Count>
std::array<double, Count> parse_numbers(std::string_view text) {
  std::array<double, Count> numbers{};
  const std::vector<std::string> words = split(text, "\\");
  for (std::size_t i = 0; i < std::min(Count, words.size()); ++i) {
    std::from_chars(words[i].data() + (words[i][0] == '+' ? 1 : 0), words[i].data() + words[i].size(),
                    numbers[i]);
    if (!(std::abs(numbers[i]) < 2e9)) numbers[i] = 0;
  }
  return numbers;
}

struct Values {
  const DicomElements& elements;

  std::string bytes(Tag tag) const { return elements.values.contains(tag) ? elements.values.at(tag)[0] : ""; }
  std::string text(Tag tag) const {
    const std::string padded = bytes(tag);  // with a space or a zero
    return std::string(trim(std::string_view(padded).substr(0, padded.find('\0'))));
  }
  double number(Tag tag) const { return parse_numbers<1>(text(tag))[0]; }
  int integer(Tag tag) const { return static_cast<int>(number(tag)); }
  template <class T>
  T binary(Tag tag) const {
    std::array<char, sizeof(T)> stored{};
    bytes(tag).copy(stored.data(), stored.size());
    if (elements.is_big_endian != (std::endian::native == std::endian::big)) std::ranges::reverse(stored);
    return std::bit_cast<T>(stored);
  }
  // The enhanced format gives a time under another tag, and in binary.
  double time(Tag usual, Tag enhanced) const {
    const double ms = number(usual) != 0 ? number(usual) : binary<double>(enhanced);
    return ms > 0 && ms < 1e6 ? ms : 0;
  }
};

std::string format_date(std::string digits) {
  std::erase_if(digits, [](char letter) { return letter == '.' || letter == '-'; });
  const int number = digits.size() == 8 ? parse_integer(digits).value_or(0) : 0;
  const int year = number / 10000, month = number / 100 % 100, day = number % 100;
  if (number <= 0 || !(std::chrono::year(year) / month / day).ok()) return "";
  return fmt::format("{:04}-{:02}-{:02}", year, month, day);
}

// Stars out the patient's names and numbers, and any other long number or date. Leaves printable ASCII.
std::string without_identity(std::string text, const Values& values) {
  const std::string lower = lower_case(text);
  const auto is_in_word = [&](std::size_t i) {
    return i < lower.size() && std::isalnum(static_cast<unsigned char>(lower[i])) != 0;
  };
  for (const Tag tag : {kPatientName, kOtherPatientNames, kReferringPhysicianName, kPatientId,
                        kOtherPatientIds, kAccessionNumber, kPatientBirthDate}) {
    for (const std::string& part : split(lower_case(values.text(tag)), "^= ,\\-_")) {
      for (std::size_t at = lower.find(part); at != std::string::npos; at = lower.find(part, at + 1)) {
        // A short one, such as an initial, counts only as a word of its own.
        if (part.size() > 2 || (!is_in_word(at - 1) && !is_in_word(at + part.size())))
          text.replace(at, part.size(), part.size(), '*');
      }
    }
  }
  for (std::size_t at = 0; (at = lower.find_first_of("0123456789", at)) != std::string::npos;) {
    const std::size_t end = std::min(lower.find_first_not_of("0123456789-./", at), lower.size());
    if (end - at >= 6) text.replace(at, end - at, end - at, '*');
    at = end;
  }
  for (char& letter : text) letter = letter >= ' ' && letter <= '~' ? letter : '?';
  const auto repeats = std::ranges::unique(text, [](char a, char b) { return a == '*' && b == '*'; });
  text.erase(repeats.begin(), repeats.end());
  return text;
}

bool names_an_agent(const std::string& text) {
  const std::string word = keyword(text);
  return !word.empty() && !std::string_view(" no none n na nil 0 00 0ml false without native keine ")
                               .contains(" " + word + " ");
}

std::string compression_of(const std::string& syntax) {
  if (syntax == "1.2.840.10008.1.2.4.80" || syntax == "1.2.840.10008.1.2.4.81") return "JPEG-LS";
  if (syntax.starts_with("1.2.840.10008.1.2.4.9")) return "JPEG 2000";
  return syntax.starts_with("1.2.840.10008.1.2.4.") ? "JPEG" : "";
}

DicomTags tags_of(const Values& values) {
  DicomTags tags{
      .patient = std::hash<std::string>()(keyword(values.text(kPatientId)) + "/" +
                                          keyword(values.text(kPatientName))),
      .study_uid = values.text(kStudyInstanceUid),
      .series_uid = values.text(kSeriesInstanceUid),
      .date = format_date(values.text(kStudyDate)),
      .series_number = values.integer(kSeriesNumber),
      .description = values.text(kSeriesDescription),
      .protocol = values.text(kProtocolName),
      .modality = values.text(kModality),
      .image_type = values.text(kImageType),
      .scanning_sequence = values.text(kScanningSequence),
      .repetition_ms = values.number(kRepetitionTime),
      .echo_ms = values.time(kEchoTime, kEffectiveEchoTime),
      .inversion_ms = values.time(kInversionTime, kInversionTimes),
      // The only codes that are read are those of the enhanced format's agents.
      .has_agent = names_an_agent(values.text(kContrastBolusAgent)) || !values.text(kCodeValue).empty(),
      .has_pixels = values.elements.has_pixels,
      .is_colour = values.binary<std::uint16_t>(kSamplesPerPixel) > 1,
      .compression = compression_of(values.text(kTransferSyntaxUid)),
      .rows = values.binary<std::uint16_t>(kRows),
      .columns = values.binary<std::uint16_t>(kColumns),
      .images_expected = values.integer(kImagesInAcquisition),
      .pixel_mm = parse_numbers<2>(values.text(kPixelSpacing)),
      .thickness_mm = values.number(kSliceThickness),
      .slice_step_mm = std::abs(values.number(kSpacingBetweenSlices)),
      .orientation = parse_numbers<6>(values.text(kImageOrientation))};
  tags.shown = without_identity(tags.description.empty() ? tags.protocol : tags.description, values);
  tags.modality = without_identity(tags.modality, {DicomElements()});
  return tags;
}

bool must_have_pixels(const Values& values) {
  const std::string kind =
      values.text(values.text(kSopClassUid).empty() ? kMediaStorageSopClassUid : kSopClassUid);
  const std::string images = "1.2.840.10008.5.1.4.1.1.";  // then MR, enhanced MR or CT
  return kind == images + "4" || kind == images + "4.1" || kind == images + "2";
}

}  // namespace

std::optional<DicomFile> read_dicom_file(const Path& path) {
  const std::optional<DicomElements> elements = read_elements(path);
  if (!elements) {
    const std::string ending = lower_case(path.extension().string());
    if (ending != ".dcm" && ending != ".ima") return std::nullopt;
    return DicomFile{.path = path, .damage = "is empty, cut short or unreadable"};
  }
  const Values values{*elements};
  DicomFile file{.path = path,
                 .tags = tags_of(values),
                 .uid = values.text(kSopInstanceUid),
                 .number = values.integer(kInstanceNumber),
                 .frames = std::clamp(values.integer(kNumberOfFrames), 1, 1 << 16),
                 .damage = elements->damage};
  if (elements->values.contains(kImagePosition)) {
    for (const std::string& text : elements->values.at(kImagePosition))
      file.positions.push_back(parse_numbers<3>(text));
  }
  if (file.damage.empty() && !elements->has_pixels && must_have_pixels(values))
    file.damage = "is cut short before its pixels";
  return file;
}

}  // namespace gyrus
