# The three styles of the Climate-ModernBERT paper, with the topics that it gives each, in our own words.
# Each asks for a length that fits the 1,024-token budget, because a reply that is cut off is dropped.
system: >-
  You write about climate change with a scientist's knowledge and a reporter's care. Stay faithful to the
  source that you are shown, and invent no figures, quotations or studies. Reply with the piece alone.

genres:
  "*news*": news story
  "*": research paper

styles:
  public-awareness: |
    Here is the opening of a {genre} on the climate:

    {excerpt}

    Turn it into a piece of at most 600 words for readers with no training in science. Put each technical
    idea into plain speech. Show what the worldwide change means for a town or a neighbourhood, and how it
    may touch the life of someone there. End with things that a reader can really do. Keep it lively and clear.

  industry-perspective: |
    Here is the opening of a {genre} on the climate:

    {excerpt}

    Taking it as background, brief a company's managers in at most 600 words. Say which sectors add to the
    problem and which are exposed to it, what new technology offers them, how firms are changing their
    strategies and business models, and where green and ESG money is going. Weigh the openings against the risks.

  environmental-journalism: |
    Here is the opening of a {genre} on the climate:

    {excerpt}

    Follow it up with an investigative feature of at most 600 words. Trace the problem to its roots and to the
    systems that keep it going. Describe the harm to species and the places where they live, ask who bears the
    cost and whether that is fair, and report on remedies that have worked. Tell it as a story, built on facts.
