#include "collection/text/stop_words.h"

#include <utility>

namespace nearfield::collection {
namespace {

// The lists are short on purpose. A dropped word can never be found, so they leave out words that
// are also names or nouns, such as "us", "may", "can", "will" and "who". Each word is folded, and
// has a space on both sides. A change to a list needs a new kAnalyzerVersion.
constexpr std::string_view kEnglishStopWords =
    " a an and are as at be been being but by did do does for from had has have he her his how if "
    "in"
    " into is it its no nor not of on or our she so such than that the their them then there these"
    " they this those to was we were what when where which whom why with would you your ";

constexpr std::pair<std::string_view, std::string_view> kStopWordLists[] = {
    {"arabic", " أن أو إلى إن التي الذي ثم على عن في قد كان لا لم ما مع من هذا هذه هو هي و "},
    {"armenian", " այդ այն այս բայց եմ են եւ է էին էր թե իսկ կամ հետ մեջ նա որ ու "},
    {"basque", " bat baina da dago dira ditu du edo ere eta ez hau hori zen ziren zuen "},
    {"catalan",
     " a al als amb com d de del dels el els en es és i l la les no o per però que què s un una "},
    {"danish",
     " af at de den der det du en er et for fra han har hun hvad i ikke jeg med men og om på sig "
     "som"
     " til var vi "},
    {"dutch",
     " aan als bij dat de die dit een en er het hij hoe ik in is je maar met naar niet of om ook op"
     " te uit van voor was wat ze zijn "},
    {"english", kEnglishStopWords},
    {"finnish",
     " ei että he hän ja jo joka jos kuin kun me mikä minä mitä mutta myös ne niin oli on ovat se"
     " sen tai tämä "},
    {"french",
     " à au aux avec c ce ces cette d dans de des du elle en est et il ils j je l la le les leur m"
     " mais n ne nous on ou où par pas pour qu que qui s sa se ses sont sur un une vous y "},
    {"german",
     " aber als am an auch auf aus bei das dass dem den der des die ein eine einem einen einer "
     "eines"
     " er es für hat ich im in ist mit nach nicht oder sich sie sind und vom von war was wie wir "
     "wird"
     " zu zum zur "},
    {"greek",
     " από για δεν είναι ένα η θα και με μια να ο οι που σε στη στην στο τα τη την τησ το τον του"
     " των "},
    {"hindi", " एक और का कि की के को था थी थे ने पर भी में यह वह से ही है हैं "},
    {"hungarian", " a az azt csak de egy és ez ezt ha hogy is meg mint nem vagy van volt "},
    {"indonesian",
     " adalah akan atau dalam dan dari dengan di ini itu juga ke oleh pada tidak untuk yang "},
    {"irish", " a ach ag agus an ar as de do go i is le na ní nó ó sa sé sí tá "},
    {"italian",
     " a al alla che con da dal dei del dell della delle di e è ed gli i il in l la le lo ma nel"
     " nell nella non o per si sono su un una uno "},
    {"lithuanian", " apie ar bet buvo į ir iš yra kad kaip ne nuo o su tai "},
    {"nepali", " एक का की को छ छन् तथा त्यो थियो पनि मा यो र लाई ले हो "},
    {"norwegian",
     " å at av de den der det du eller en er et for fra han har hun hva i ikke jeg med men og om på"
     " seg som til var vi "},
    {"porter", kEnglishStopWords},
    {"portuguese",
     " a à ao aos as com como da das de do dos e é em foi mas na não nas no nos o os ou para pela"
     " pelo por que se um uma "},
    {"romanian",
     " a al ale că care ce cu dar de din este în la nu o pe pentru să sau se și şi un "},
    {"russian",
     " а бы был была было в во вы да для до его ее её же за и из или их к как ли мы на не но о об "
     "он"
     " она они от по с со то у что это я "},
    {"serbian",
     " a ali da i ili iz je kao koji na ne od sa se su u za а али да и из или је као који на не од"
     " са се су у за "},
    {"spanish",
     " a al como con de del el en es esta este fue ha la las le lo los no o para pero por que qué "
     "se"
     " su sus un una y "},
    {"swedish",
     " är att av de den det du eller en ett för från han har hon i inte jag med men och om på sig"
     " som till vad var vi "},
    {"tamil", " அது அந்த அல்லது இது இந்த என்று ஒரு மற்றும் "},
    {"turkish", " ama bir bu da de gibi için ile ki mi mı mu mü ne o şu ve veya "},
    {"yiddish", " א און איז אין דאס די דער ניט מיט פון צו "},
};

}  // namespace

StopWords::StopWords(std::string_view language) {
  for (const auto& [name, list] : kStopWordLists) {
    if (name == language) {
      list_ = list;
    }
  }
}

bool StopWords::contains(std::string_view word) const noexcept {
  for (std::size_t at = list_.find(word); at != std::string_view::npos;
       at = list_.find(word, at + 1)) {
    if (at > 0 && list_[at - 1] == ' ' && list_[at + word.size()] == ' ') {
      return true;
    }
  }
  return false;
}

}  // namespace nearfield::collection
