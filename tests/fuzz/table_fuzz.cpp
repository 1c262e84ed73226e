#include <fstream>

#include "data/label_scheme.h"
#include "data/layouts/layouts.h"
#include "data/tables/slice_labels.h"
#include "data/tables/splits.h"
#include "tests/fuzz/harness.h"

namespace gyrus::fuzz {

std::vector<std::string> seeds(const Path& /*scratch*/) {
  return {"\uFEFFTitle;\r\n\r\nCase;First;Last;Kind\r\n\"a\";1;2;drawn\r\nb;;;\r\n",
          "case\tfold\na\t0\nb\t1\n",
          "case,patient,flair,t1c,seg,grade\na,p,\"x, y.nii\",t1.nii.gz,m.nii,HGG\n",
          "# test\na\nb\n",
          "necrosis=1,oedema=2,enhancing=4+3",
          R"({"modality": {"0": "FLAIR"}, "labels": {"0": "background", "1": "edema", "core": [2, "3"]}})"};
}

void read_input(std::string_view bytes, const Path& scratch) {
  const Path file = scratch / "dataset.json";
  std::filesystem::create_directories(scratch / "imagesTr");
  std::ofstream(scratch / "imagesTr/a_0000.nii").flush();
  std::ofstream(file, std::ios::binary) << bytes;
  std::vector<Case> cases{{.id = "a", .patient = "a", .mask = "m.nii"}, {.id = "b", .patient = "b"}};
  Findings findings;
  findings.attempt([&] { read_case_list(file, cases); });
  findings.attempt([&] { read_folds(file, cases); });
  findings.attempt([&] { read_slice_notes(file, 1, cases, findings); });
  findings.attempt([&] { read_path_table(file, findings); });
  findings.attempt([&] { read_decathlon(scratch, {}, findings); });
  findings.attempt([&] { parse_labels(bytes); });
  role_of(std::string(bytes.substr(0, 40)) + ".nii");
}

}  // namespace gyrus::fuzz
