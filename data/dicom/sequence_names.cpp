#include "data/dicom/sequence_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "data/channels.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// A name as runs of letters and of digits: "AxT1+C" is " ax t 1 + c ".
class Words {
 public:
  explicit Words(std::string_view name) {
    unsigned char before = ' ';
    for (const unsigned char letter : name) {
      const bool is_kept = std::isalnum(letter) != 0 || letter == '+' || letter == '*';
      const bool goes_on =
          std::isalpha(before) != 0
              ? std::isalpha(letter) != 0 && !(std::islower(before) != 0 && std::isupper(letter) != 0)
              : std::isdigit(before) != 0 && std::isdigit(letter) != 0;
      if (!goes_on && text_.back() != ' ') text_ += ' ';
      if (is_kept) text_ += static_cast<char>(std::tolower(letter));
      before = letter;
    }
    if (text_.back() != ' ') text_ += ' ';
  }

  // Whether it has any of the comma-separated phrases. "~" at an end lets the word go on there.
  bool has(std::string_view phrases) const {
    return std::ranges::any_of(split(phrases, ","), [&](const std::string& phrase) {
      std::string pattern = " " + phrase + " ";
      if (phrase.starts_with('~')) pattern.erase(0, 2);
      if (phrase.ends_with('~')) pattern.resize(pattern.size() - 2);
      return text_.contains(pattern);
    });
  }
  // T1 or T2, also where it is run together with the word before: "SAGT1", "3DT1", but not "post1".
  bool has_weighting(int number) const {
    return std::ranges::any_of(
        std::array{"", "d", "e", "s", "ax", "sag", "cor", "tra", "se", "tse", "fse", "ce", "gd", "pre",
                   "post"},
        [&](const char* start) { return text_.contains(fmt::format(" {}t {} ", start, number)); });
  }

 private:
  std::string text_ = " ";
};

// Why a series of this name is none of the four. Empty if it may be one.
std::string other_kind(const Words& words) {
  constexpr std::pair<const char*, const char*> kKinds[] = {
      {"is a localiser",
       "locali~,loc,~scout~,survey,smartbrain,3 plane,3 pl,tri plane,triplane,calib~,topogram"},
      {"is derived from other series",
       "sub,subtr~,subs,mip,minip,map,maps,adc,eadc,cbv,rcbv,cbf,rcbf,mtt,ttp,ktrans,screen~,mask,seg,"
       "segmentation,fused,fusion,phase,pha"},
      {"is another kind of sequence",
       "dwi,dti,diff,diffusion,trace~,swi,swan,t 2 *,t 2 "
       "star,hemo~,haemo~,tof,mra,mrv,~angio~,perf,perfusion,pwi,dsc,"
       "dce,asl,pcasl,bold,fmri,stir,dir,ciss,fiesta~,svs,csi,inv 1,inv 2"},
      {"is not of the brain", "~spine,cervical,lumbar,thoracic"}};
  for (const auto& [kind, phrases] : kKinds) {
    if (words.has(phrases)) return kind;
  }
  return words.has_weighting(2) && words.has("gre,ffe,fl 2 d") ? kKinds[2].first : "";
}

std::string other_kind(const DicomTags& tags) {
  if (!tags.has_pixels && tags.rows == 0 && tags.echo_ms == 0) return "is no image";
  if (!tags.modality.empty() && tags.modality != "MR") return "is " + tags.modality + ", not MRI";
  if (tags.is_colour) return "is a colour picture";
  const Words type(tags.image_type);
  if (type.has("localizer")) return "is a localiser";
  if (type.has("projection,mip,mnip,adc,fa,sub,subtraction,screen,p,phase,map"))
    return "is derived from other series";
  return type.has("diffusion,perfusion,mosaic,swi,asl") ? "is another kind of sequence" : "";
}

// "flair", "t1", "t2" or nothing. A "T1 FLAIR" is a T1.
std::string weighting_in(const Words& words) {
  if (words.has_weighting(1) || words.has("~mprage~,mp rage,mp 2 rage,~spgr~,bravo")) return "t1";
  if (words.has("~flair~,dark fluid,darkfluid,da fl,t 2 f")) return "flair";
  return words.has_weighting(2) ? "t2" : "";
}

// The same from the times, or "other". A long TE gives T2 weighting, and a short TR or an inversion gives T1
// weighting. FLAIR inverts about 2 s before it reads, so that fluid gives no signal.
std::string weighting_by_timings(const DicomTags& tags) {
  const double tr = tags.repetition_ms, te = tags.echo_ms, ti = tags.inversion_ms;
  const Words sequence(tags.scanning_sequence);
  if (te == 0 || tr <= 0) return "";
  if (te >= 60 && ti >= 1400) return "flair";
  if (te >= 60 && tr >= 1500) return ti > 50 ? "other" : sequence.has("ir") ? "" : "t2";
  if (te <= 10 && sequence.has("gr")) return "t1";
  if (te <= 30 && (ti >= 300 || (tr <= 1000 && !sequence.has("gr")))) return "t1";
  return te <= 40 && tr >= 1800 && ti == 0 && sequence.has("se") && !sequence.has("ir") ? "other" : "";
}

// Whether a name says that it was taken after a contrast agent, or before. Nothing if it says neither.
std::optional<bool> says_contrast(const Words& words) {
  const bool is_about_surgery = words.has("pre op~,post op~");
  if (words.has("non con~,noncon~,no con~,no gad~,no gd,without,wo,w o,nativ~,unenh~,plain,sans,ohne,precon~,"
                "pregad~,pregd,prereg,pre con~,pre gad~,pre gd,pret 1,t 1 n") ||
      (words.has("pre,wpre") && !is_about_surgery))
    return false;
  if (words.has("+ c,c +,t 1 +,gd,gad,gado~,gadavist,ce,wce,wgd,cet 1,gdt 1,t 1 "
                "c,contrast~,con,km,cm,mdc,enh~,postcon~,"
                "postgad~,postgd,postreg,postt 1,dotarem,multihance") ||
      (words.has("post,wpost") && !is_about_surgery))
    return true;
  return std::nullopt;
}

// A name outranks the tag, which some scanners fill in for the whole study.
void tell_contrast(const ImageSeries& series, const std::string& described, SequenceName& name) {
  std::optional<bool> said = says_contrast(Words(described));
  if (find_modality(series.folder_name) == "t1ce") said = true;
  if (!said && series.tags.has_agent) name.reason += " and contrast agent";
  if (!said && !series.tags.has_agent && is_series_name(series.folder_name))
    said = says_contrast(Words(series.folder_name));
  if (said.value_or(series.tags.has_agent)) name.modality = "t1ce";
}

// Checks the name against the timings, which also say what a nameless series is.
void apply_timings(const DicomTags& tags, SequenceName& name) {
  const std::string timed = weighting_by_timings(tags);
  if (timed.empty() || timed == name.modality) return;
  const bool is_echo_planar = Words(tags.scanning_sequence).has("ep");
  if (name.modality.empty() || (name.modality == "t2" && timed != "t1") ||
      (name.modality == "flair" && timed == "t1" && tags.inversion_ms > 0)) {
    // Such as "T2 TIRM", which is a FLAIR, and the first echo of "PD+T2".
    name = timed == "other" || is_echo_planar
               ? SequenceName{.reason = "has the timings of another kind of sequence"}
               : SequenceName{.modality = timed,
                              .reason = "by its timings",
                              .is_guess = name.modality.empty() && timed == "t1"};
    return;
  }
  // Some scanners leave out a FLAIR's TI, but none makes one with so short a TR.
  if (timed == "other" || (name.modality == "flair" && timed == "t2" && tags.repetition_ms >= 4500)) return;
  name.contradiction = fmt::format("is named as a {}, but has the timings of a {} (TR {:g} ms, TE {:g} ms)",
                                   name.modality, timed, tags.repetition_ms, tags.echo_ms);
}

}  // namespace

SequenceName name_sequence(const ImageSeries& series) {
  const DicomTags& tags = series.tags;
  if (std::string kind = other_kind(tags); !kind.empty()) return {.reason = std::move(kind)};

  const std::string& described = tags.description.empty() ? tags.protocol : tags.description;
  const Words description(described), folder(series.folder_name);
  if (std::string kind = other_kind(description); !kind.empty()) return {.reason = std::move(kind)};
  SequenceName name{weighting_in(description), "by its description"};
  if (name.modality.empty()) {
    // "sub-01" is a subject, not a subtraction.
    if (std::string kind = other_kind(folder); !kind.empty() && !series.folder_name.starts_with("sub-"))
      return {.reason = std::move(kind)};
    name = {weighting_in(folder), "by its folder's name"};
  }
  if (name.modality.empty() && weighting_by_timings(tags).empty())
    name = {weighting_in(Words(tags.protocol)), "by its protocol's name"};
  if (name.modality.empty()) name.reason = "has no name or timings that say which sequence it is";
  apply_timings(tags, name);
  if (name.modality == "t1") tell_contrast(series, described, name);
  name.is_derived =
      Words(tags.image_type).has("derived,mpr,reformatted") || description.has("reformat~,rfmt,nd");
  return name;
}

bool is_series_name(const std::string& name) {
  const std::string word = keyword(name);
  const std::size_t digits = std::min(word.find_first_of("0123456789"), word.size());
  const std::string start = word.substr(0, digits);
  if (start == "se" || start == "ser" || start == "series") return true;
  // "p01_T2" is more likely a patient's second time point, or else names the patient anyway.
  const Words words(name);
  const bool starts_as_patient = !start.empty() && digits < word.size() &&
                                 weighting_in(Words(word.substr(0, digits + 1))).empty() &&
                                 !words.has("ax~,sag~,cor~,tra~,3 d,2 d");
  return !starts_as_patient && !weighting_in(words).empty();
}

}  // namespace gyrus
