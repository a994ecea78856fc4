import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { typedText, visibleText } from '../../src/forge/prose.ts';
import { intentOf } from '../../src/runs/intent.ts';
import { mayInvoke, mayInvokeBot, readInvocation } from '../../src/runs/invocation.ts';

const NAMES = ['daiv', 'my.bot'];
const read = (body: string) => readInvocation(body, NAMES, ['agents', 'help', 'stop', 'clear']);

describe('a comment', () => {
  it.each([
    '@daiv',
    'cc:@Daiv!',
    '**@daiv** why?',
    '_@daiv_',
    '@daiv[bot] hi',
    '@my.bot hi',
    '> quoted\n\n@daiv and this?',
    '- [ ] @daiv look',
    '`code`@daiv',
    '@daiv /etc/hosts is wrong',
    '@daiv /health returns 500',
    '@daiv\n/cc @someone',
    '@daiv what does /agents do?',
    '/deploy now, @daiv',
    '@daiv…why',
    '@daiv...why',
    '@daiv你好',
    '@daiv /continue',
    '@daiv stop the server from crashing',
    'why did @daiv stop',
  ])('%j is a request', (body) => expect(read(body)).toMatchObject({ kind: 'request' }));

  it.each([
    '@daivs',
    '@daiv_2',
    '@daiv.dev',
    '@daiv/team',
    '@myxbot',
    'a@daiv',
    'https://x.example/@daiv',
    'https://x.example/?u=@daiv',
    '> @daiv',
    '> quote\n@daiv continued',
    '- > @daiv',
    '>>>\n@daiv\n>>>',
    '    @daiv',
    '~~~\n@daiv',
    '<code>@daiv</code>',
    '<!-- @daiv -->',
    '<blockquote>\n\n@daiv\n\n</blockquote>',
    '/deploy',
    '/agents-list',
    '/agents/x',
    'try /agents',
    '> /stop',
    '    /stop',
    '`/stop`',
    '/constructor',
  ])('%j is nothing', (body) => expect(read(body)).toBeUndefined());

  it.each([
    ['/agents', 'agents', ''],
    ['\r\n /Help.\r\n', 'help', ''],
    ['/stop now @daiv', 'stop', 'now @daiv'],
    ['@daiv stop', 'stop', ''],
    ['@daiv, please STOP!', 'stop', ''],
    ['Hi @daiv, /clear', 'clear', ''],
    ['@daiv\n\n/agents', 'agents', ''],
    ['@daiv /unknown', 'unknown', ''],
    ['> @daiv /help old\n\n@daiv /help `a` <b>', 'help', '`a` <b>'],
  ])('%j is a command', (body, name, args) => expect(read(body)).toEqual({ kind: 'command', name, args }));

  it.each([
    ['@daiv yes, proceed', 'approve'],
    ['@daiv Looks good, thanks! Please proceed with step 1.', 'approve'],
    ['@daiv /proceed', 'approve'],
    ['@daiv /proceed with step 1', 'approve'],
    ['@daiv /proceed?', undefined],
    ['@daiv ok, proceed?', undefined],
    ['@daiv ok, but do not proceed', undefined],
    ['@daiv not ok. Proceed later', undefined],
  ])('%j has the stage %s', (body, stage) =>
    expect((intentOf(read(body)!, [], undefined) as { stage?: string }).stage).toBe(stage),
  );

  it('is never lost to the quick checks, and never heard inside a fence or a quote', () => {
    const pieces = fc.array(
      fc.constantFrom('@daiv', '@DAIV', '/agents', ' ', '\n', '\n\n', '`', '> ', '*', 'x', '.', '- '),
      { maxLength: 8 },
    );
    fc.assert(
      fc.property(pieces, (parts) => {
        const body = parts.join('');
        if (read(body)) expect(mayInvoke(body) && mayInvokeBot(body, NAMES)).toBe(true);
        expect(read(`~~~\n${body}\n~~~`)).toBeUndefined();
        expect(read(body.replace(/^/gm, '> '))).toBeUndefined();
      }),
      { seed: 3, numRuns: 500 },
    );
  });
});

describe('hidden content', () => {
  it.each([
    ['a<!-- x -->b', 'ab'],
    ['a\n\n<!-- never closed\n\nx', 'a'],
    ['a<!\u200b-- x -->b\u{E0078}\u202e', 'ab'],
    ['![x](a.png "x") [b](c "x")', '![](a.png) [b](c)'],
    ['[![x](a.png)](b)', '[![](a.png)](b)'],
    ['[//]: # (x)\n\n[a]\n\n[a]: b "x"', '[a]\n\n[a]: b'],
    ['<img alt="x > x" src="a.png" title=x>', '<img src="a.png">'],
    ['```html\n<!-- kept -->\n```', '```html\n<!-- kept -->\n```'],
    ['List<String> é 你好', 'List<String> é 你好'],
    ['می\u200cخواهم 👩\u200d💻 ❤\ufe0f é\u200d\u200c\u200d', 'می\u200cخواهم 👩\u200d💻 ❤\ufe0f é\u200d'],
    ['<div>\n`<!-- x -->`\n</div>', '<div>\n``\n</div>'],
    ['![x [x] ![x](b)](a.png)', '![](a.png)'],
    ['[a]\n\n[a]: b\n[a]: x', '[a]\n\n[a]: b'],
  ])('%j reads as %j', (written, shown) => expect(visibleText(written)).toBe(shown));

  it.each(['- ', '*a **a ', '[', '![a](', '](a "', '<a ', '<a "', '[a]: ', '> ', '`<'])(
    'is removed from a description that repeats %j to slow a parser down',
    (piece) => {
      expect(visibleText(`[<!-- x -->\n${piece.repeat(30_000 / piece.length)}`)).not.toContain('x');
    },
  );

  it("leaves a trusted author's tags and titles as they were typed", () => {
    expect(typedText('Use <Button size="s">.<!-- x --> ![a chart](a.png)')).toBe(
      'Use <Button size="s">. ![a chart](a.png)',
    );
  });
});
