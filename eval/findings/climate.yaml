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

# Asked of each report when you ask nothing yourself. The title heads the comparison.
language: en                  # of the questions and of the words below
questions:
  Climate targets: What are the targets to reduce greenhouse gas emissions?
  Scope 1 and 2 emissions: What were the total Scope 1 and Scope 2 emissions, in tonnes of CO2e?
  Scope 3 emissions: What were the total Scope 3 emissions, in tonnes of CO2e?
  Oversight: How does the board oversee climate-related risks?
  Pay: Is executive remuneration linked to climate or sustainability performance?
  Scenarios: Which climate scenarios are used in scenario analysis?

# Regular expressions, in any letter case. Each must match from the start of a word.
targets:
  subjects:                   # what a target may be of; targets of different lines are never merged
    - emission|carbon(?!.free)|decarbon|ghgs?\b|greenhouse|t?co.?[2₂]|methane|scopes? ?\d|footprint|warming|climate
    - renewable|(?-i:RE\b)|(clean|green|carbon.free) (energy|electricity|power)|solar|wind\b
    - energy|electricity|power (use|consumption)|fuels?\b
    - electric (car|vehic)|electrif|evs?\b|fleet
    - suppliers.{0,200}(science.based|sbt|emission|reduction target)
  other_subjects:             # "energy costs" is no subject
    - cost|expens|revenue|sales|debt|profit|price|tax|staff|employe|headcount|injur|accident|water|waste|plastic|packag
  goals:                      # targets that need no percentage
    net zero:
      - net.?zero(?! (waste|water|deforest|standard|scenario|alliance|asset|banking|initiative))
    still carbon neutral:
      - (maintain|remain|stay)( \w+){0,4} carbon.neutral(ity)?
    carbon neutral:
      - (carbon|climate|co.?[2₂]).neutral(ity)?(?! (goods|solutions|products))
    zero deforestation:
      - (zero|no|end|eliminate) (net )?deforestation|deforestation.free
  units:                      # of a target that is an amount
    - (metric )?(mega|kilo)?ton(ne)?s\b|[mk]?t ?co.?[2₂](.?eq?)?|mt\b
  scope:
    - scopes? ?[123]((, ?| ?[&+/–-] ?|,? and | to )(scope ?)?[123])*\b
    - operational(?= (ghg|greenhouse|emis)(?!.*suppliers))|(value|supply).chain|(own|our) operations
  scope_numbers:              # the scopes that other words stand for
    "1 2": [operation]
    "3": [value.chain]
  intentions:
    - target|goal|aim(s|ing)?\b|commit(?!tee)|pledg|ambition|objective|plan(s|ning)? (to|will)|intend|shall\b|striv|aspir
    - we( \w+)? will|we['’]ll|will (be\b|become|achieve|reach|reduce|cut|halve)|we want|seek(s|ing)? to|on (track|course)
    - pursu(e|ing)\b|working to(wards?)?|plans an?\b|(is|are) to (be\b|decrease)
  reductions:
    - reduc|cut(s|ting)?\b|lower|decreas|below\b|less\b|halv|fell\b|fallen|abat|slash|declin(e|ing)\b|eliminat(e|ing)\b
  increases:                  # and other verbs that may open a target
    - increas|improv|rais(e|ing)|expand|sourc(e|ing)\b|procur(e|ing)\b|electrify|convert|switch|achiev(e|ing)\b|reach(ing)?\b
  achievements:               # a figure after one of these is a result
    - achieved|(?<!be )(reduced|decreased|lowered|increased|improved)|fell\b|fallen|dropped|declined|(has|have|had)( \w+)? cut
    - reached|recorded|(over|out)(achieved|performed)|rose\b|grew|accounted|represented|(was|were)\b(?! (to|set|approved|validated))|we cut|down (by )?\d|already|currently|to date|so far
  forecasts:                  # a figure after one of these is no promise
    - scenario|forecast|project(ed|ion)|would\b|could\b|estimate|assum|expected|predict|must\b|needs? to|requir|calls? (for|on)
  withdrawals:                # in a sentence, the next one or a heading
    - abandon|withdr[ae]w|scrapp|retired? (our|the|this)|dropp(ed|ing) (our|the|this|that|its)|no longer|supersed|discontinu|rescind
    - (previous|former|earlier|original|initial|prior)( \S+){0,3} (target|goal|commitment|ambition)|(target|goal) (was|had been) to
    - (not|never|n['’]t)( \w+){0,2} (set|plan|commit|intend|aim|adopt|have|meet|reach|achieve|target)|no( \S+){0,3} (target|goal|plan|commitment)
    - (achieved|met|reached|exceeded|surpassed|missed) (our|its|the|this)( \S+){0,4} (target|goal|ambition)|(target|goal) has( \w+)? been (achieved|met)
  own:                        # the last of these, or of the others, before the word of intention says whose target it is
    - we\b|our\b|(the|this) (company|group|bank|firm)\b|division|subsidiar
  others:
    - (european (union|commission)|eu|governments?|countries|nations|paris agreement|green deal|ipcc|iea|imo|regulators?)\b(['’]s)?
    - (china|japan|india|korea|germany|france|australia|canada|california|(the )?(?-i:UK|US)|united (states|kingdom))(['’]s| (has|aims|plans|commit|pledge))
    - (customers?|clients?|suppliers?|competitors?|peers|partners?|industry|sector|members)(['’]s?(?= )|( \w+)? (ha(ve|s)|aim|plan|commit|pledg))
    - (support|welcome|endorse)s? the( \S+){0,2} (target|goal|ambition)
    - (the|a) (global|national|international|industry)( \S+){0,3} (target|goal|ambition|commitment)
  clause_breaks:              # a deadline does not reach back across these
    - ;|, (recorded|reached|achieved)|and to (?!\d)|whil(e|st)\b|(on|en) (the |our )?(route|way) to|rising to|towards|before (reach|achiev|becom)|as well as
    - (and|then),? (to |we |will |also |a goal of |goal of )*(by (the end of )?(fy ?)?20|achiev|reach|becom|be\b|reduc|cut|phas|sourc|increas|eliminat|support|ensur)
  portions:                   # a percentage just after one of these is a part or an old value
    - previously|formerly|represent|cover|(?<!to )account|remaining|residual|equivalent to
  same_period:
    - same (time|period|year)|base.?(line|year)
  before_date:                # the year in which something was said or done
    - (^\W*|[,:.] )(early |late )?in( \w+)?|(set|adopted|announced|approved|published|report|as of)( in)?( (?!an?\b|the|our)\w+)?
  before_deadline:
    - (by|no later than)( the)?( end of| year-end)?( the)?( fiscal| financial| calendar)?( year)?( \d\d? \w+| \w+ \d\d?,)?
    - (until|up to|before|through|within)( at least)?|(target|goal)s?( for)?|target year( is| of)?|(?<=\d{4} )(to|and)|(?<=\d{4})[-–]
  after_deadline:
    - (\S+ ){0,2}(target|goal|ambition|commitment)|\s?net.?zero
  before_base:
    - (from|against|versus|vs\.?|below|under|over|than|since|(compared|comparison|relat\w+|respect) (to|with))( [^\s\d]+){0,5}
    - base.?(line|year)( [^\s\d]+){0,3}|reference year( \S+)?
  after_base:
    - (as )?(the |a |its |our )?(\S+ )?(base.?(line|year)( year)?|base\b|levels?|values?|benchmark|reference( year)?)
  after_citation:             # a year before one of these dates a document
    - (\S+ ){0,3}report|([-–]|and |to )\d{4}
