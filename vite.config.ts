import { defineConfig } from 'vitest/config';
import manifest from './package.json' with { type: 'json' };

export default defineConfig({
  // One bundle starts much faster than a tree of modules. Packages that carry binaries or scripts stay outside it,
  // and are therefore the only `dependencies`.
  ssr: process.env.VITEST ? {} : { noExternal: true, external: Object.keys(manifest.dependencies) },
  build: {
    ssr: 'src/cli/main.ts',
    target: 'node20.19',
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      output: {
        comments: false,
        // Node takes half a millisecond for each module, and what `daiv run` imports would otherwise be seventy of them.
        codeSplitting: {
          groups: [
            // Not the entry itself, which is still awaiting the command when that imports from here.
            { name: 'start', tags: ['$initial'], test: (id) => !id.endsWith('src/cli/main.ts') },
            { name: 'agent', test: /src\/cli\/run\.ts$/ },
          ],
        },
      },
    },
  },
  test: {
    include: ['tests/**/*.test.ts'],
    globalSetup: 'tests/support/setup.ts',
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
