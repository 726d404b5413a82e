import type { Run, RunFile } from "../api.ts";
import { bytesText } from "../format.ts";
import { useAnswer, useTick } from "../hooks.ts";
import { amend, setting } from "../route.ts";
import { Card, Problem } from "./basics.tsx";

const mostPictures = 12;

/** An image, or text. Nothing in a file is ever taken for part of the page. */
function Contents({ run, file }: { run: Run; file: RunFile }) {
  const { data, error } = useAnswer("file", { targets: [String(run.id)], path: file.path }, file.stamp, 2000);
  if (!data) return <Problem error={error} />;
  if (data.image) return <img src={data.image} alt={file.path} />;
  if (data.text === undefined) return <p class="waiting short">It is not text, or an image that can be shown.</p>;
  return <pre class="log">{data.whole ? data.text : `${data.text}\n…`}</pre>;
}

export function Files({ run }: { run: Run }) {
  const tick = useTick(3000);
  const { data, error } = useAnswer(
    "files",
    { targets: [String(run.id)] },
    `${run.state} ${run.cleaned} ${run.state === "running" && tick}`,
  );
  const files = data?.files.toSorted((a, b) => a.path.localeCompare(b.path, "en", { numeric: true })) ?? [];
  const chosen = files.find(({ path }) => path === setting("file"));
  const pictures = files.filter(({ is_image }) => is_image);
  return (
    <div class="halves narrow-first">
      <Card title="Files" tools={data?.whole === false && <span class="faint">the first {files.length}</span>}>
        <Problem error={error} />
        <ul class="files">
          {files.map(({ path, size }) => (
            <li key={path}>
              <button
                type="button"
                aria-pressed={path === chosen?.path}
                onClick={() => amend({ file: path === chosen?.path ? "" : path })}
              >
                <span>{path}</span>
                <small>{bytesText(size)}</small>
              </button>
            </li>
          ))}
        </ul>
      </Card>
      {chosen ? (
        <Card title={chosen.path}>
          <div class="contents">
            <Contents key={chosen.path} run={run} file={chosen} />
          </div>
        </Card>
      ) : (
        <Card
          title="Images"
          tools={
            pictures.length > mostPictures && (
              <span class="faint">
                the last {mostPictures} of {pictures.length}
              </span>
            )
          }
        >
          {data && pictures.length === 0 && (
            <p class="waiting short">It has written no image. Choose a file to read it.</p>
          )}
          <div class="pictures">
            {pictures.slice(-mostPictures).map((file) => (
              <figure key={file.path}>
                <Contents run={run} file={file} />
                <figcaption>{file.path}</figcaption>
              </figure>
            ))}
          </div>
        </Card>
      )}
    </div>
  );
}
