"""Common given names, folded. They only settle doubts: any name is recognised without them."""

from kartoteka_core.people.recognition.inflection import forms

MEN_IN_A = frozenset(
    str.split(
        "kuba barnaba bonawentura kosma jarema joshua luca luka nikita mykola ilya illia ezra"
    )
)
# The genitive of each is also a woman's name: "Aleksandra Nowak" is not Aleksander Nowak.
WITH_A_FEMININE_TWIN = frozenset(
    str.split("""aleksander alexander adrian bogumil bronislaw czeslaw daniel dominik emil gabriel jan jozef
    julian kamil karol kornel ludwik marcel marian martin michael mieczyslaw miroslaw paul robert
    roman stanislaw stefan waclaw wieslaw wladyslaw zdzislaw albert alex andre anton antonio august
    boguslaw boleslaw carl carlo christian claude dan denis eric erik francesco george ivan joan
    jean leon louis mario simon victor viktor wiktor""")
)
# Each is a name of its own, and a Polish case of the name in -a: Anne is also Annę typed plainly.
FEMININE_IN_E = frozenset(
    str.split("""adele adrianne amelie anne caroline christine diane emilie hanne
    helene irene isabelle janine joanne johanne julianne julie laure louise lucie magdalene
    marianne marie marlene marte martine natalie nicole pauline regine renate rosalie sabine sophie
    susanne sylvie tine ulrike valerie""")
)
# The same for the dative and the locative, which have no diacritic to lose.
FEMININE_IN_IE = frozenset(str.split("annie janie joannie"))
# Forms that are everyday words too: "I will page you", "oni mają wolne".
WORDS = frozenset(
    str.split("""art bill bob chase dawn faith frank grace guy hope jack joy mark may miles pat ray
    rich rob rose sue will jagoda jagode jagody maja malina maline maliny roza roze rozy""")
)
_COMMON = """adam agata agnieszka aleksander aleksandra alicja andrzej anna antoni barbara bartosz
    beata danuta dariusz dawid dorota elzbieta ewa filip franciszek grzegorz halina hanna henryk
    irena jacek jadwiga jakub jan janina janusz jerzy joanna jozef julia kacper kamil karol karolina
    katarzyna kazimierz krystyna krzysztof lukasz maciej magdalena malgorzata marcin marek maria
    mariusz marta mateusz michal monika natalia pawel piotr rafal robert ryszard stanislaw szymon
    tadeusz teresa tomasz wiktoria wojciech zbigniew zofia
    andrew ann anne charles daniel david edward elizabeth emily george henry james jane jennifer john
    joseph linda louise margaret marie mary michael patricia paul peter richard sarah susan thomas
    william"""
COMMON = frozenset(_COMMON.split())
COMMON_FORMS = frozenset().union(*(forms(name, woman=name.endswith("a")) for name in COMMON))
