# What `predict` reports about each document. For another domain, copy this file and pass --findings.
# A share counts the paragraphs with all the labels of `count`, among those with all the labels of `among`.
shares:
  - name: climate             # the report maps where the first share's paragraphs lie
    title: About the climate
    explanation: The share of the paragraphs that are about the climate.
    count: {detection: "yes"}
  - name: cheap_talk
    title: Cheap talk index
    explanation: >-
      Climate commitments that are not specific, over all climate commitments (after Bingler et al., 2024).
      At 0 every commitment is specific, and at 1 none is. A document without commitments has no index.
    count: {specificity: non-specific}
    among: {detection: "yes", commitments: "yes"}
    index: true               # shown from 0 to 1, and not in percent

# Regular expressions, in any letter case. Each must match from the start of a word.
targets:
  subjects:
    - emiss|carbon|decarbon|ghgs?\b|greenhouse|t?co.?[2₂]|methane|scopes? ?\d|footprint|climat|energy|renewable|net.?zero
    - emisi|klima|treibhaus|uitstoot|émission|gaz à effet|排出|排放|削減|减排|碳|감축
  other_subjects:             # a paragraph without a subject is left out if it names one of these
    - cost|expens|revenue|sales|debt|profit|price|tax|staff|employe|headcount|injur|accident|water|waste|plastic|packag
  goals:                      # targets that need no percentage
    net zero:
      - net.?zero|(carbon|climate).neutral
  scope:
    - scopes? ?[123]((, ?| ?[&+/–-] ?|,? and | to )(scope ?)?[123])*\b
    - operational(?= (ghg|greenhouse|emis))|value.chain|(own|our) operations
  intentions:
    - target|goal|aim|commit|pledg|ambition|objecti|we will|will (achieve|reach|become|reduce|cut)|plan(s|ning)? to|intend|shall\b|striv|aspir
    - objeti|obiett|metas?\b|ziel|doel|目標|目指|目标|목표
  reductions:
    - reduc|cut(s|ting)?\b|lower|decreas|below\b|less\b|halv|abat|mitiga
    - rédu|reduz|ridu|baisse|senk|verringer|minder|verminder|penurunan|削減|减|下降|降低|감축
  achievements:               # a percentage after one of these is past
    - achieved|(?<!be )(reduced|decreased|lowered)|fell\b|fallen|dropped|declined|(has|have) cut|reached
    - increased|rose\b|grew|accounted|was\b|were\b
  forecasts:                  # a sentence with one of these needs a word of intention
    - scenario|forecast|projected|projection|would\b|could\b|estimate|assum
  portions:                   # a percentage just after one of these is a part, and no target
    - represent|cover|account|remaining|residual
  same_period:
    - same (time|period|base|year)
  before_date:                # the year in which something was said or done
    - (^\W*|[,:.] )(early |late )?in( \w+)?|(set|adopted|announced|approved|published|report|as of)( in)?( \w+)?
  before_deadline:
    - (by|no later than)( the)?( end of| year-end)?( the)?( fiscal| financial| calendar)?( year)?( \d\d? \w+| \w+ \d\d?,)?
    - until|before|through|within|(target|goal)s?( for)?
    - target year( is| of)?|até|hasta|para( el)?( año)?|bis( zum Jahr)?|d.ici( à)?|horizon|entro( il)?|tegen|到
  after_deadline:
    - (\S+ ){0,2}(target|goal)|:|年度?まで
  before_base:
    - (from|against|versus|vs\.?|below|under|over|than|since|(compared|comparison|relative|respect) (to|with))( [^\s\d]+){0,3}
    - base.?(line|year)( [^\s\d]+){0,3}|reference year( \S+)?
    - gegenüber|par rapport à|respecto( \S+){1,3}|em relação( \S+){1,4}|rispetto al|t\.o\.v\.|dari( \S+){0,2}
  after_base:
    - (as )?(the |a |its |our )?(\S+ )?(base|level|value|benchmark|reference)|年度?\s*(比|を基準|基準)|년 대비
  after_citation:             # a year before one of these dates a document
    - (\S+ ){0,3}report
