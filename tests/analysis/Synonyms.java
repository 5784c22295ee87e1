import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.util.CharsRef;

/** Shows what Lucene makes of a file of synonyms, or of single characters. */
public class Synonyms {
    public static void main(String[] arguments) throws Exception {
        Analyzer analyser = new StandardAnalyzer();
        Path path = Path.of(arguments[1]);
        StringBuilder output = new StringBuilder();
        if (arguments[0].equals("mappings")) {
            SolrSynonymParser parser = new SolrSynonymParser(true, true, analyser) {
                @Override
                public void add(CharsRef word, CharsRef synonym, boolean keepsWord) {
                    super.add(word, synonym, keepsWord);
                    output.append((word + "\t" + synonym + "\n").replace('\0', ' '));
                }
            };
            parser.parse(Files.newBufferedReader(path));
            parser.build();
        } else {
            for (String word : Files.readAllLines(path)) {
                try (TokenStream tokens = analyser.tokenStream("", word)) {
                    tokens.reset();
                    if (!tokens.incrementToken()) {
                        output.append(word + "\n");
                    }
                }
            }
        }
        System.out.write(output.toString().getBytes("UTF-8"));
        System.out.flush();
    }
}
