# Model-labelled. For two samples of web pages, the rows (counted from 1) whose main subject is the climate,
# extreme weather, emissions, or clean and efficient energy. All other rows are off the topic.
# Every page was judged by its opening. Those that might be on the topic, and those with a keyword, were also
# judged by a passage from further on.
fineweb_edu_150.csv: [29, 36, 66, 77, 98, 146, 147]
c4_en_sample.parquet: [325, 331, 453, 480, 784, 858]
